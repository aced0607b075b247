#include "analysis/profile/field_set.h"

#include <stdio.h>

#include "tracepoint/format.h"

const struct trace_field *field_find(const struct event_desc *event, const char *name)
{
    if (!event->format)
        return NULL;
    const char *dot = strrchr(name, '.');
    if (!dot)
        return trace_format_field(event->format, name);
    AUTO_FREE char *wanted = xstrndup(name, (size_t)(dot - name));
    AUTO_FREE char *whole = xasprintf("%s:%s", event->format->system, event->format->name);
    bool matches = !strcmp(wanted, whole) || !strcmp(wanted, event->format->name) ||
                   !strcmp(wanted, event->name);
    return matches ? trace_format_field(event->format, dot + 1) : NULL;
}

static const struct field_origin *
origins_of(struct field_reader *reader, const struct event_desc *event, const string_list *names)
{
    vector_extend(&reader->bound, (size_t)event->index + 1);
    vector_extend(&reader->origins, ((size_t)event->index + 1) * names->count);
    struct field_origin *origins = reader->origins.items + event->index * names->count;
    for (size_t i = 0; !reader->bound.items[event->index] && i < names->count; i++)
        origins[i] = (struct field_origin){field_find(event, names->items[i]),
                                           sample_field_find(names->items[i])};
    reader->bound.items[event->index] = true;
    return origins;
}

static struct name_id add_number(struct catalog *catalog, uint64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, number);
    return catalog_add_name(catalog, digits);
}

static bool is_number(const struct field_origin *origin)
{
    return origin->derived && origin->derived->number;
}

static uint32_t add_set(struct profile *profile, const struct field_origin *origins,
                        const char *values)
{
    size_t count = profile->fields.count;
    AUTO_FREE struct name_id *names = xcalloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++) {
        names[i] = is_number(&origins[i]) ? add_number(profile->catalog, load_u64(values, false))
                                          : catalog_add_name(profile->catalog, values);
        values += is_number(&origins[i]) ? sizeof(uint64_t) : strlen(values) + 1;
    }
    return interner_add_shared(&profile->field_sets, names, count * sizeof *names);
}

static void put_value(struct output *values, const struct field_origin *origin,
                      const struct field_source *source)
{
    if (is_number(origin)) {
        output_u64(values, origin->derived->number(source));
        return;
    }
    size_t start = values->size;
    if (origin->traced && source->sample->event == source->sample->layout)
        trace_field_print(origin->traced, source->sample->raw, values);
    else if (origin->derived)
        origin->derived->print(source, values);
    output_char(values, '\0');
    values->size = start + strlen(values->data + start) + 1;
}

uint32_t field_reader_read(struct field_reader *reader, struct worker *worker,
                           const struct sample *sample, struct profile *profile)
{
    const struct field_origin *origins = origins_of(reader, sample->event, &profile->fields);
    const struct field_source source = {worker, sample, profile, &reader->parents, reader->branch};
    reader->scratch.fd = -1;
    reader->scratch.size = 0;
    for (size_t i = 0; i < profile->fields.count; i++)
        put_value(&reader->scratch, &origins[i], &source);
    uint32_t seen = interner_add(&reader->seen, reader->scratch.data, reader->scratch.size);
    if (seen == reader->set_of_seen.count)
        vector_push(&reader->set_of_seen, add_set(profile, origins, reader->scratch.data));
    return reader->set_of_seen.items[seen];
}

void field_reader_deinit(struct field_reader *reader)
{
    vector_deinit(&reader->origins);
    vector_deinit(&reader->bound);
    parent_finder_deinit(&reader->parents);
    output_deinit(&reader->scratch);
    interner_deinit(&reader->seen);
    vector_deinit(&reader->set_of_seen);
}

uint32_t field_set_replace(struct profile *profile, uint32_t set, size_t field, uint64_t number)
{
    struct bytes old = interner_bytes(&profile->field_sets, set);
    AUTO_FREE struct name_id *names = xmemdup(old.data, old.size);
    names[field] = add_number(profile->catalog, number);
    return interner_add_shared(&profile->field_sets, names, old.size);
}
