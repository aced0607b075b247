#include "import/pprof_tables.h"

#include "base/file.h"
#include "import/pprof_fields.h"

#define MOST_SAMPLE_BYTES_IN_MEMORY ((size_t)8 << 20)
#define MOST_TABLE_BYTES ((size_t)512 << 20)
#define LARGEST_PROFILE (UINT64_C(4) << 30)
#define ENTRY_OVERHEAD 48
#define MOST_TYPES 256
#define MOST_LABEL_KEYS 65536
#define MOST_COMMENTS 256
#define ID_FIELD 1

static struct error *malformed(const char *part)
{
    return error_create("%s of this pprof profile is malformed; copy it again", part);
}

static void note_labels(struct pprof_tables *tables, struct cursor sample)
{
    for (struct protobuf_field field; protobuf_next(&sample, &field);) {
        uint64_t label[LABEL_KEY + 1];
        if (field.number == SAMPLE_LABEL && tables->label_keys.count < MOST_LABEL_KEYS &&
            protobuf_numbers(field.body, label, ARRAY_SIZE(label)))
            u64_table_get(&tables->label_keys, label[LABEL_KEY]);
    }
}

static struct error *put_aside(struct pprof_tables *tables, struct bytes sample)
{
    bool is_early = tables->first_samples.size < MOST_SAMPLE_BYTES_IN_MEMORY;
    if (!is_early && tables->later_samples.fd < 0)
        TRY(file_open_scratch(&tables->later_samples.fd));
    output_bytes(is_early ? &tables->first_samples : &tables->later_samples, sample.data,
                 sample.size);
    return NULL;
}

static struct error *keep(struct pprof_tables *tables, u64_table *table, struct cursor message,
                          const char *kind)
{
    uint64_t numbers[ID_FIELD + 1];
    if (!protobuf_numbers(message, numbers, ARRAY_SIZE(numbers)) ||
        u64_table_find(table, numbers[ID_FIELD]))
        return malformed(kind);
    size_t size = cursor_left(&message);
    struct cursor *copy = ARENA_NEW(&tables->arena, struct cursor);
    *copy = cursor_make(arena_copy(&tables->arena, message.at, size), size, false);
    u64_table_get(table, numbers[ID_FIELD])->pointer = copy;
    return NULL;
}

static struct error *read_type(struct cursor message, struct value_type *type)
{
    uint64_t numbers[VALUE_UNIT + 1];
    if (!protobuf_numbers(message, numbers, ARRAY_SIZE(numbers)))
        return malformed("a type");
    *type = (struct value_type){numbers[VALUE_TYPE], numbers[VALUE_UNIT]};
    return NULL;
}

static struct error *read_field(struct pprof_tables *tables, const struct protobuf_field *field)
{
    switch (field->number) {
    case PROFILE_SAMPLE_TYPE:
        if (tables->types.count == MOST_TYPES)
            return error_create("it has more types of sample than the limit of %d", MOST_TYPES);
        vector_extend(&tables->types, tables->types.count + 1);
        return read_type(field->body, vector_last(&tables->types));
    case PROFILE_MAPPING:
        return keep(tables, &tables->mappings, field->body, "a mapping");
    case PROFILE_LOCATION:
        return keep(tables, &tables->locations, field->body, "a location");
    case PROFILE_FUNCTION:
        return keep(tables, &tables->functions, field->body, "a function");
    case PROFILE_STRING:
        vector_push(&tables->strings, arena_substring(&tables->arena, (const char *)field->body.at,
                                                      cursor_left(&field->body)));
        return NULL;
    case PROFILE_PERIOD_TYPE:
        return read_type(field->body, &tables->period_type);
    case PROFILE_PERIOD:
        tables->period = field->value;
        return NULL;
    case PROFILE_COMMENT:
        if (!protobuf_append(field, &tables->comments))
            return malformed("a comment");
        tables->comments.count = MIN(tables->comments.count, MOST_COMMENTS);
        return NULL;
    case PROFILE_DEFAULT_SAMPLE_TYPE:
        tables->default_type = field->value;
        return NULL;
    default:
        return NULL;
    }
}

static struct error *check_types(const struct pprof_tables *tables)
{
    if (!tables->strings.count || !tables->types.count)
        return error_create("this pprof profile lacks its names or its types, so it is cut off; "
                            "copy it again");
    vector_for_each (type, &tables->types) {
        if (MAX(type->type, type->unit) >= tables->strings.count)
            return malformed("a type");
    }
    return NULL;
}

struct error *pprof_tables_read(struct pprof_tables *tables, const struct stream *input)
{
    *tables = (struct pprof_tables){.first_samples = OUTPUT_MEMORY,
                                    .later_samples = OUTPUT_FD(-1, "a temporary file")};
    CLEANUP(protobuf_stream_deinit) struct protobuf_stream stream = {.buffer = OUTPUT_MEMORY};
    content_init(&stream.content, input);
    struct bytes whole;
    for (struct protobuf_field field; protobuf_stream_next(&stream, &field, &whole);) {
        if (field.number == PROFILE_SAMPLE) {
            note_labels(tables, field.body);
            TRY(put_aside(tables, whole));
        } else {
            tables->kept_bytes += whole.size + ENTRY_OVERHEAD;
            TRY(read_field(tables, &field));
        }
        if (tables->kept_bytes > MOST_TABLE_BYTES || stream.offset > LARGEST_PROFILE)
            return error_create("this pprof profile unpacks past the limit of 4 GB, or of 512 MB "
                                "of names and locations; make it smaller with pprof's -focus");
    }
    if (stream.problem)
        return error_create("this pprof profile cannot be read after byte %" PRIu64
                            ": %s; copy it again",
                            stream.offset, stream.problem);
    if (tables->later_samples.fd >= 0)
        TRY(output_flush(&tables->later_samples));
    return check_types(tables);
}

void pprof_tables_replay(struct pprof_tables *tables, struct protobuf_stream *samples)
{
    *samples = (struct protobuf_stream){.buffer = OUTPUT_MEMORY};
    if (tables->later_samples.fd >= 0)
        lseek(tables->later_samples.fd, 0, SEEK_SET);
    content_init_parts(&samples->content, output_contents(&tables->first_samples),
                       tables->later_samples.fd);
    output_deinit(&tables->first_samples);
    tables->first_samples = OUTPUT_MEMORY;
}

const char *pprof_tables_string(const struct pprof_tables *tables, uint64_t index)
{
    return index < tables->strings.count ? tables->strings.items[index] : NULL;
}

void pprof_tables_deinit(struct pprof_tables *tables)
{
    vector_deinit(&tables->types);
    vector_deinit(&tables->strings);
    vector_deinit(&tables->comments);
    table_deinit(&tables->mappings);
    table_deinit(&tables->locations);
    table_deinit(&tables->functions);
    table_deinit(&tables->label_keys);
    arena_deinit(&tables->arena);
    closep(&tables->later_samples.fd);
    output_deinit(&tables->first_samples);
    output_deinit(&tables->later_samples);
}
