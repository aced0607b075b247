#include "import/pprof_frames.h"

#include "base/parse.h"
#include "image/demangle/demangle.h"
#include "import/pprof_fields.h"

#define DANGLING "it refers to something that the profile does not have"
/* Fewer locations stay in the cache anyway. */
#define FEWEST_TO_FETCH 2048

static bool look_up(const u64_table *table, uint64_t id, uint64_t *numbers, size_t count)
{
    const struct u64_entry *entry = u64_table_find(table, id);
    return entry && protobuf_numbers(*(const struct cursor *)entry->pointer, numbers, count);
}

static bool find_string(const struct pprof_tables *tables, uint64_t index, struct text *text)
{
    const char *string = pprof_tables_string(tables, index);
    *text = text_of(string ?: "");
    return string;
}

static const char *add_frame(struct pprof_frames *frames, const struct imported_frame *frame)
{
    uint32_t handle;
    const char *problem = importer_name_frame(frames->importer, frame, &handle);
    if (!problem)
        vector_push(&frames->handles, handle);
    return problem;
}

/* The lines of one location so far. */
struct line_chain {
    size_t count;
    struct text file; /* of the innermost */
    uint32_t line;
    uint32_t own; /* the outermost function at that line */
};

static const char *add_line(struct pprof_frames *frames, struct cursor message,
                            struct imported_frame frame, struct line_chain *chain)
{
    const struct pprof_tables *tables = frames->tables;
    uint64_t line[LINE_NUMBER + 1], function[FUNCTION_FILE + 1];
    if (!protobuf_numbers(message, line, ARRAY_SIZE(line)) ||
        !look_up(&tables->functions, line[LINE_FUNCTION], function, ARRAY_SIZE(function)) ||
        !find_string(tables, function[FUNCTION_NAME] ?: function[FUNCTION_SYSTEM_NAME],
                     &frame.function) ||
        !find_string(tables, function[FUNCTION_FILE], &frame.file))
        return DANGLING;
    frame.line = (uint32_t)line[LINE_NUMBER];
    bool is_mangled =
        after_prefix(frame.function.data, "_Z") || after_prefix(frame.function.data, "_R");
    AUTO_FREE char *readable = is_mangled ? demangle(frame.function.data) : NULL;
    frame.function = readable ? text_of(readable) : frame.function;
    const char *problem = add_frame(frames, &frame);
    if (!chain->count++) {
        chain->file = frame.file;
        chain->line = frame.line;
    } else if (!problem && frames->is_ours) {
        frame.file = chain->file;
        frame.line = chain->line;
        problem = importer_name_frame(frames->importer, &frame, &chain->own);
    }
    return problem;
}

static const char *describe(struct pprof_frames *frames, struct pprof_location *location)
{
    const struct pprof_tables *tables = frames->tables;
    uint64_t numbers[LOCATION_ADDRESS + 1], mapping[MAPPING_FILE + 1] = {0};
    if (!look_up(&tables->locations, location->key, numbers, ARRAY_SIZE(numbers)))
        return DANGLING;
    struct imported_frame frame = {.address = numbers[LOCATION_ADDRESS]};
    look_up(&tables->mappings, numbers[LOCATION_MAPPING], mapping, ARRAY_SIZE(mapping));
    if (!find_string(tables, mapping[MAPPING_FILE], &frame.object))
        return DANGLING;
    struct cursor message =
        *(const struct cursor *)u64_table_find(&tables->locations, location->key)->pointer;
    struct line_chain chain = {0};
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number != LOCATION_LINE)
            continue;
        const char *problem = add_line(frames, field.body, frame, &chain);
        if (problem)
            return problem;
        location->is_named = true;
    }
    location->own = chain.own;
    return location->is_named ? NULL : add_frame(frames, &frame);
}

void pprof_frames_fetch(const struct pprof_frames *frames, const number_list *ids)
{
    if (frames->locations.count < FEWEST_TO_FETCH)
        return;
    vector_for_each (id, ids)
        table_fetch_slot(&frames->locations, id);
    vector_for_each (id, ids)
        table_fetch_entry(&frames->locations, id);
}

const struct pprof_location *pprof_frames_find(struct pprof_frames *frames, uint64_t id)
{
    static const struct pprof_location absent = {.problem = DANGLING};
    struct pprof_location *location = table_find(&frames->locations, &id);
    if (location)
        return location;
    if (!u64_table_find(&frames->tables->locations, id))
        return &absent;
    location = table_get(&frames->locations, &id);
    location->first = (uint32_t)frames->handles.count;
    location->problem = describe(frames, location);
    location->count = (uint32_t)frames->handles.count - location->first;
    location->innermost = location->count ? frames->handles.items[location->first] : 0;
    return location;
}

static bool any_names_file(const u64_table *table, size_t field)
{
    vector_for_each (entry, table) {
        uint64_t numbers[MAPPING_FILE + 1];
        if (look_up(table, entry->key, numbers, ARRAY_SIZE(numbers)) && numbers[field])
            return true;
    }
    return false;
}

unsigned pprof_frames_lack(const struct pprof_tables *tables)
{
    return (any_names_file(&tables->mappings, MAPPING_FILE) ? 0 : LACKS_OBJECTS) |
           (any_names_file(&tables->functions, FUNCTION_FILE) ? 0 : LACKS_LINES);
}

void pprof_frames_deinit(struct pprof_frames *frames)
{
    table_deinit(&frames->locations);
    vector_deinit(&frames->handles);
}
