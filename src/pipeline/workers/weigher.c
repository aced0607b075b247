#include "pipeline/workers/weigher.h"

#include "pipeline/workers/deliver.h"
#include "tracepoint/format.h"

#define MOST_FACTORS 2
#define MOST_FIELDS_LISTED 16

struct factors {
    const struct trace_field *fields[MOST_FACTORS];
    size_t count; /* 0 if the event lacks any */
    bool known;
};

struct weigher {
    const char *formula;
    const struct recording *recording;
    VECTOR(struct factors) by_event;
    bool has_warned;
};

static bool is_number(const struct trace_field *field)
{
    return field && (field->kind == TRACE_FIELD_INTEGER || field->kind == TRACE_FIELD_POINTER);
}

static struct factors find_factors(const char *formula, const struct event_desc *event)
{
    const struct factors none = {.known = true};
    CLEANUP(string_list_deinit) string_list names = {0};
    string_list_split(&names, formula, "*");
    if (!event->format || !event_has_fields(event) || names.count > MOST_FACTORS)
        return none;
    struct factors factors = none;
    vector_for_each (name, &names) {
        if (!is_number(factors.fields[factors.count++] = trace_format_field(event->format, *name)))
            return none;
    }
    return factors;
}

struct error *weigher_check(const char *formula, const struct recording *recording)
{
    CLEANUP(string_list_deinit) string_list numbers = {0};
    vector_for_each (event, &recording->info.events.list) {
        if (find_factors(formula, *event).count)
            return NULL;
        const struct trace_format *format = (*event)->format;
        for (size_t i = 0; format && i < format->field_count; i++) {
            const struct trace_field *field = &format->fields[i];
            if (is_number(field) && !field->common && *field->name != '_' &&
                numbers.count < MOST_FIELDS_LISTED && !string_list_contains(&numbers, field->name))
                string_list_add(&numbers, field->name);
        }
    }
    AUTO_FREE char *known = string_list_join(&numbers, ", ");
    return error_create(
        "no event of %s has a number '%s' to weigh by; %s%s", recording->name, formula,
        numbers.count ? "choose from " : "record a tracepoint or a probe with one", known);
}

struct weigher *weigher_create(const char *formula, const struct recording *recording)
{
    struct weigher *weigher = NEW(struct weigher);
    *weigher = (struct weigher){formula, recording};
    return weigher;
}

void weigher_destroy(struct weigher *weigher)
{
    vector_deinit(&weigher->by_event);
    free(weigher);
}

static void warn_of_excess(struct weigher *weigher)
{
    if (!weigher->has_warned)
        warnings_add(weigher->recording->catalog->warnings, "limit",
                     "%s: some values of '%s' are 2^52 or more, which is no amount; they weigh 0",
                     weigher->recording->name, weigher->formula);
    weigher->has_warned = true;
}

bool weigher_apply(struct weigher *weigher, struct sample *sample)
{
    const struct event_desc *event = sample->event;
    vector_extend(&weigher->by_event, (size_t)event->index + 1);
    struct factors *factors = &weigher->by_event.items[event->index];
    if (UNLIKELY(!factors->known))
        *factors = find_factors(weigher->formula, event);
    if (!factors->count || event != sample->layout)
        return false;
    uint64_t weight = event_skips_hits(event) ? sample->period : 1;
    for (size_t i = 0; i < factors->count; i++) {
        uint64_t value = trace_field_integer(factors->fields[i], sample->raw, 0);
        /* A negative result is an error's number, and nothing was done. */
        if (factors->fields[i]->is_signed && (int64_t)value < 0)
            value = 0;
        if (__builtin_mul_overflow(weight, value, &weight))
            weight = UINT64_MAX;
    }
    if (weight >= LARGEST_PERIOD)
        warn_of_excess(weigher);
    sample->period = weight < LARGEST_PERIOD ? weight : 0;
    return true;
}
