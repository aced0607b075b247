/* pprof's profile.proto, with or without gzip. Each type of value becomes an event. */
#include <math.h>

#include "base/parse.h"
#include "import/pprof_fields.h"
#include "import/pprof_frames.h"

#define LONGEST_COMMENT 1000
#define MOST_SAMPLES_NAMED 8
#define NO_COLUMN SIZE_MAX

/* Where a sample's values have the weight of one event, and the number of its samples. */
struct column {
    size_t weight, count;
    uint64_t scale;  /* of the weight */
    uint64_t period; /* gives the number, if no value does; may be 0 */
    size_t bytes;    /* beside the objects of a sampled heap; else NO_COLUMN */
};

struct pprof_reader {
    const char *name;
    struct warnings *warnings;
    struct importer *importer;
    struct pprof_tables tables;
    struct pprof_frames frames;
    const char *event; /* the name of its only one, if a comment gives that */
    struct protobuf_stream samples;
    VECTOR(struct column) columns; /* by event */
    uint64_t number, refused, unnamed;
    number_list locations, values;
};

static bool has_control_bytes(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at >= '\t')
        at++;
    return at < end;
}

/* There is no magic number. A profile starts with whole fields of the right wire types. So may
 * text, as '2' is the tag of a string, but that has none of the lowest bytes. */
static bool recognise(struct bytes head)
{
    static const unsigned plain = 1u << PROFILE_DROP_FRAMES | 1u << PROFILE_KEEP_FRAMES |
                                  1u << PROFILE_TIME | 1u << PROFILE_DURATION |
                                  1u << PROFILE_PERIOD | 1u << PROFILE_DEFAULT_SAMPLE_TYPE |
                                  1u << PROFILE_DOCUMENTATION;
    struct cursor message = cursor_make(head.data, head.size, false);
    size_t fields = 0;
    for (struct protobuf_field field; fields < 16 && protobuf_next(&message, &field); fields++) {
        if (field.number > PROFILE_DOCUMENTATION ||
            (field.number != PROFILE_COMMENT && field.is_nested == (plain >> field.number & 1)))
            return false;
        bool is_message = field.number < PROFILE_STRING || field.number == PROFILE_PERIOD_TYPE;
        if (is_message && !protobuf_numbers(field.body, &(uint64_t){0}, 1))
            return false;
    }
    return fields >= 3 && has_control_bytes(head.data, message.at);
}

static const char *string_at(const struct pprof_reader *reader, uint64_t index)
{
    return pprof_tables_string(&reader->tables, index) ?: "";
}

/* 0 for a unit that is not one of time. */
static uint64_t nanoseconds_in(const char *unit)
{
    static const struct {
        const char *stem, *symbol;
        uint64_t size;
    } units[] = {{"nanosecond", "ns", 1},
                 {"microsecond", "us", 1000},
                 {"millisecond", "ms", NS_PER_MS},
                 {"second", "s", NS_PER_SECOND}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (after_prefix(unit, units[i].stem) || !strcmp(unit, units[i].symbol))
            return units[i].size;
    }
    return 0;
}

static bool is_count(const struct pprof_reader *reader, size_t index)
{
    return !strcmp(string_at(reader, reader->tables.types.items[index].unit), "count");
}

/* Whether it only says how many samples the next type has. */
static bool counts_next(const struct pprof_reader *reader, size_t index)
{
    const char *type = string_at(reader, reader->tables.types.items[index].type);
    return index + 1 < reader->tables.types.count && is_count(reader, index) &&
           (!strcmp(type, "samples") || !strcmp(type, "sample") || !strcmp(type, "spans") ||
            ends_with(type, "_samples"));
}

static bool has_label(const struct pprof_reader *reader, const char *key)
{
    vector_for_each (entry, &reader->tables.label_keys) {
        if (!strcmp(string_at(reader, entry->key), key))
            return true;
    }
    return false;
}

static unsigned lacks_of(const struct pprof_reader *reader)
{
    bool has_tids = has_label(reader, "tid");
    return LACKS_TIMES | LACKS_CPUS | pprof_frames_lack(&reader->tables) |
           (has_label(reader, "comm") ? 0 : LACKS_COMMS) | (has_tids ? 0 : LACKS_TIDS) |
           (has_tids && has_label(reader, "pid") ? 0 : LACKS_PIDS);
}

/* A heap profile samples once in so many bytes, and gives objects and bytes scaled up, side by
 * side. */
static size_t heap_column(const struct pprof_reader *reader, size_t count)
{
    const struct pprof_tables *tables = &reader->tables;
    bool is_heap = count != NO_COLUMN && count + 1 < tables->types.count && tables->period > 1 &&
                   !counts_next(reader, count) &&
                   !strcmp(string_at(reader, tables->period_type.unit), "bytes") &&
                   !strcmp(string_at(reader, tables->types.items[count + 1].unit), "bytes");
    return is_heap ? count + 1 : NO_COLUMN;
}

/* How many samples lie behind those figures, which is what their noise depends on. */
static uint64_t heap_samples(uint64_t objects, uint64_t bytes, uint64_t period)
{
    if (!objects)
        return 0;
    double chance = -expm1(-(double)bytes / (double)objects / (double)period);
    return (uint64_t)fmax(round((double)objects * chance), 1);
}

static void add_event(struct pprof_reader *reader, size_t index, unsigned lacks)
{
    const struct pprof_tables *tables = &reader->tables;
    struct value_type type = tables->types.items[index];
    const char *name = string_at(reader, type.type);
    uint64_t unit = nanoseconds_in(string_at(reader, type.unit));
    struct column column = {.weight = index, .count = NO_COLUMN, .scale = unit ?: 1};
    if (index && is_count(reader, index - 1) &&
        (counts_next(reader, index - 1) || !is_count(reader, index)))
        column.count = index - 1;
    else if (is_count(reader, index))
        column.count = index;
    else if (!strcmp(string_at(reader, tables->period_type.unit), string_at(reader, type.unit)))
        column.period = tables->period;
    column.bytes = heap_column(reader, column.count);
    /* Bytes vary as if each period were a sample, also where a large object is sure to be seen. */
    if (column.bytes == index)
        column = (struct column){.weight = index,
                                 .count = NO_COLUMN,
                                 .scale = 1,
                                 .period = tables->period,
                                 .bytes = NO_COLUMN};
    if (!strcmp(string_at(reader, type.unit), UNIT_OF_SAMPLES))
        lacks |= LACKS_PERIODS;
    /* A bare number of samples has the period of the profile, if that is a time. */
    if (column.count == index && !strcmp(name, "samples")) {
        unit = nanoseconds_in(string_at(reader, tables->period_type.unit));
        if (!unit || !tables->period ||
            __builtin_mul_overflow(unit, tables->period, &column.scale)) {
            unit = 0;
            column.scale = 1;
            lacks |= LACKS_PERIODS;
        }
    }
    if (reader->event && tables->types.count == 2)
        name = reader->event;
    vector_push(&reader->columns, column);
    importer_add_event(reader->importer, &(struct imported_event){.name = *name ? name : "samples",
                                                                  .lacks = lacks,
                                                                  .counts_time = unit != 0,
                                                                  .has_stacks = true,
                                                                  .is_counted = true});
}

/* The first event is the type that pprof shows: the default, or else the last. */
static void add_events(struct pprof_reader *reader)
{
    const struct pprof_tables *tables = &reader->tables;
    const char *wanted = string_at(reader, tables->default_type);
    size_t first = tables->types.count - 1;
    for (size_t i = 0; *wanted && i < tables->types.count; i++) {
        if (!strcmp(string_at(reader, tables->types.items[i].type), wanted) &&
            !counts_next(reader, i))
            first = i;
    }
    unsigned lacks = lacks_of(reader);
    add_event(reader, first, lacks);
    for (size_t i = 0; i < tables->types.count; i++) {
        if (i != first && !counts_next(reader, i))
            add_event(reader, i, lacks);
    }
}

static bool read_label(const struct pprof_reader *reader, struct cursor message,
                       struct imported_sample *sample)
{
    uint64_t label[LABEL_NUMBER + 1];
    if (!protobuf_numbers(message, label, ARRAY_SIZE(label)))
        return false;
    const char *key = string_at(reader, label[LABEL_KEY]);
    const char *text = string_at(reader, label[LABEL_STRING]);
    int32_t *id = !strcmp(key, "pid") ? &sample->pid : !strcmp(key, "tid") ? &sample->tid : NULL;
    if (!strcmp(key, "comm"))
        sample->comm = text_of(text);
    if (id && *text)
        parse_unsigned(text, &label[LABEL_NUMBER]);
    if (id && label[LABEL_NUMBER] <= INT32_MAX && pid_is_possible((int32_t)label[LABEL_NUMBER]))
        *id = (int32_t)label[LABEL_NUMBER];
    return true;
}

static bool read_sample(struct pprof_reader *reader, struct cursor message,
                        struct imported_sample *sample)
{
    reader->locations.count = reader->values.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if ((field.number == SAMPLE_LOCATIONS && !protobuf_append(&field, &reader->locations)) ||
            (field.number == SAMPLE_VALUES && !protobuf_append(&field, &reader->values)) ||
            (field.number == SAMPLE_LABEL && !read_label(reader, field.body, sample)))
            return false;
    }
    return !message.failed && reader->values.count == reader->tables.types.count;
}

static const char *push_frames(struct pprof_reader *reader)
{
    importer_begin_stack(reader->importer);
    pprof_frames_fetch(&reader->frames, &reader->locations);
    vector_for_each (id, &reader->locations) {
        const struct pprof_location *location = pprof_frames_find(&reader->frames, *id);
        if (location->problem)
            return location->problem;
        if (id == reader->locations.items) {
            reader->unnamed += !location->is_named;
            importer_set_own_handle(reader->importer, location->own);
        }
        for (uint32_t i = 0; i < location->count; i++) {
            uint32_t handle =
                i ? reader->frames.handles.items[location->first + i] : location->innermost;
            if (!importer_push_handle(reader->importer, handle))
                return NULL;
        }
    }
    return NULL;
}

static const char *check_values(const struct pprof_reader *reader)
{
    vector_for_each (value, &reader->values) {
        if ((int64_t)*value < 0)
            return "it has a negative value, as after pprof's -base; give the two profiles to "
                   "'stint diff' instead";
    }
    vector_for_each (column, &reader->columns) {
        const uint64_t *values = reader->values.items;
        if (values[column->weight] > (IMPORTED_VALUE_LIMIT - 1) / column->scale ||
            (column->count != NO_COLUMN && values[column->count] >= IMPORTED_VALUE_LIMIT))
            return "a value is above the limit of 2^52";
    }
    return NULL;
}

/* Why it cannot be used, or NULL. */
static const char *convert_sample(struct pprof_reader *reader, struct cursor message)
{
    struct imported_sample sample = {.comm = text_of("[unknown]"), .pid = -1, .tid = -1};
    if (!read_sample(reader, message, &sample))
        return "it is malformed";
    const char *problem = check_values(reader) ?: push_frames(reader);
    for (; !problem && sample.event < reader->columns.count; sample.event++) {
        const struct column *column = &reader->columns.items[sample.event];
        uint64_t weight = reader->values.items[column->weight];
        sample.period = weight * column->scale;
        sample.count = column->count != NO_COLUMN ? reader->values.items[column->count]
                       : column->period           ? MAX(weight / column->period, weight != 0)
                                                  : weight != 0;
        if (column->bytes != NO_COLUMN)
            sample.count = heap_samples(sample.count, reader->values.items[column->bytes],
                                        reader->tables.period);
        if (sample.period || sample.count)
            importer_add_sample(reader->importer, &sample);
    }
    return problem;
}

static void finish(const struct pprof_reader *reader)
{
    if (reader->refused > MOST_SAMPLES_NAMED)
        warnings_add_damage(reader->warnings, "damaged",
                            "%s: %" PRIu64 " more samples are left out", reader->name,
                            reader->refused - MOST_SAMPLES_NAMED);
    if (reader->samples.problem)
        warnings_add_damage(reader->warnings, "truncated",
                            "%s: the temporary copy of its samples cannot be read: %s",
                            reader->name, reader->samples.problem);
    if (reader->unnamed * 100 > reader->number)
        warnings_add(reader->warnings, "unnamed",
                     "%s: %.1f%% of the stacks end in code that the profile does not name; where "
                     "the binary has symbols, 'pprof -proto BINARY PROFILE' adds them",
                     reader->name, 100.0 * (double)reader->unnamed / (double)reader->number);
}

static bool step(void *context)
{
    struct pprof_reader *reader = context;
    struct protobuf_field field;
    if (!protobuf_stream_next(&reader->samples, &field, &(struct bytes){0})) {
        finish(reader);
        return false;
    }
    reader->number++;
    const char *problem = convert_sample(reader, field.body);
    if (problem && ++reader->refused <= MOST_SAMPLES_NAMED)
        warnings_add_damage(reader->warnings, "damaged", "%s: sample %" PRIu64 " is left out: %s",
                            reader->name, reader->number, problem);
    return true;
}

static void destroy(void *context)
{
    struct pprof_reader *reader = context;
    protobuf_stream_deinit(&reader->samples);
    pprof_frames_deinit(&reader->frames);
    pprof_tables_deinit(&reader->tables);
    vector_deinit(&reader->columns);
    vector_deinit(&reader->locations);
    vector_deinit(&reader->values);
    free(reader);
}

/* An export's comments say what it lacks. pprof itself shows those that do not start with #. */
static void read_comments(struct pprof_reader *reader, struct recording_info *info)
{
    vector_for_each (index, &reader->tables.comments) {
        const char *text = string_at(reader, *index), *failure = after_prefix(text, COMMENT_FAILED);
        reader->frames.is_ours |= !strcmp(text, COMMENT_OURS);
        reader->event = reader->event ?: after_prefix(text, COMMENT_EVENT);
        if (failure && !info->failure)
            info->failure = arena_printf(&info->arena, "%.*s", LONGEST_COMMENT, failure);
        else if (!strcmp(text, COMMENT_DAMAGED))
            warnings_add_damage(reader->warnings, "damaged",
                                "%s was exported from damaged or unfinished input", reader->name);
        else if (*text && *text != '#')
            warnings_add(reader->warnings, "comment", "%s says: %.*s", reader->name,
                         LONGEST_COMMENT, text);
    }
}

static struct error *open_input(struct perf_file *file, const struct input_request *request)
{
    struct pprof_reader *reader = NEW(struct pprof_reader);
    reader->name = file->name;
    reader->warnings = request->warnings;
    struct error *error = pprof_tables_read(&reader->tables, &file->streams.items[0]);
    if (error) {
        destroy(reader);
        return error;
    }
    pprof_tables_replay(&reader->tables, &reader->samples);
    reader->importer = importer_start(
        file, (struct importer_source){.context = reader, .step = step, .destroy = destroy});
    reader->frames = (struct pprof_frames){.tables = &reader->tables, .importer = reader->importer};
    read_comments(reader, request->info);
    add_events(reader);
    return NULL;
}

const struct input_kind pprof_input = {.recognise = recognise, .open = open_input};
