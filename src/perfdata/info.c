#include "perfdata/info.h"

#include "base/parse.h"
#include "event/core_types.h"
#include "tracepoint/format.h"

#define LONGEST_EVENT_NAME 4096

void recording_info_init(struct recording_info *info, bool swap)
{
    *info = (struct recording_info){.events.swap = swap, .formats = trace_formats_create()};
}

void recording_info_deinit(struct recording_info *info)
{
    event_table_deinit(&info->events);
    if (info->formats)
        trace_formats_destroy(info->formats);
    string_list_deinit(&info->command_line);
    vector_deinit(&info->build_ids);
    interner_deinit(&info->build_id_paths);
    arena_deinit(&info->arena);
    *info = (struct recording_info){0};
}

/* The rest of a field that is padded with zeroes, or not terminated at all. */
static const char *copy_padded(struct recording_info *info, struct cursor field, size_t most)
{
    const char *text = (const char *)field.at;
    return arena_substring(&info->arena, text, strnlen(text, MIN(cursor_left(&field), most)));
}

static const char *take_string(struct recording_info *info, struct cursor *cursor)
{
    return copy_padded(info, cursor_split(cursor, cursor_u32(cursor)), SIZE_MAX);
}

struct error *recording_info_add_event(struct recording_info *info, struct bytes attr,
                                       struct cursor ids)
{
    struct perf_event_attr loaded;
    attr_load(&loaded, attr, info->events.swap);
    struct event_desc *event = event_table_add(&info->events, &loaded);
    if (!event)
        return error_create("it has more events than the limit of %d", MOST_EVENTS - 1);
    while (cursor_left(&ids) >= 8)
        event_table_add_id(&info->events, event, cursor_u64(&ids));
    return NULL;
}

void recording_info_bind_formats(struct recording_info *info)
{
    event_table_join_core_types(&info->events);
    for (; info->events_with_formats < info->events.list.count; info->events_with_formats++) {
        struct event_desc *event = info->events.list.items[info->events_with_formats];
        if (event->attr.type != PERF_TYPE_TRACEPOINT || event->format)
            continue;
        event->format = trace_formats_find(info->formats, event->attr.config);
        if (event->format && !event->name_recorded) {
            AUTO_FREE char *name = xasprintf("%s:%s", event->format->system, event->format->name);
            event_desc_rename(event, name);
        }
    }
}

static void add_build_id(struct recording_info *info, uint16_t misc, struct cursor *body)
{
    cursor_u32(body);
    const uint8_t *field = cursor_take(body, 24);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (!field || mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER)
        return;
    const char *path = (const char *)body->at;
    uint32_t index = interner_add(&info->build_id_paths, path, strnlen(path, cursor_left(body)));
    vector_extend(&info->build_ids, (size_t)index + 1);
    struct recorded_build_id *entry = &info->build_ids.items[index];
    entry->path = interner_string(&info->build_id_paths, index);
    entry->in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    entry->id = (struct build_id){
        misc & BUILD_ID_MISC_HAS_SIZE ? MIN(field[BUILD_ID_MOST], BUILD_ID_MOST) : BUILD_ID_MOST};
    memcpy(entry->id.bytes, field, entry->id.size);
}

static void read_build_ids(struct recording_info *info, struct cursor *cursor)
{
    while (cursor_left(cursor)) {
        cursor_u32(cursor);
        uint16_t misc = cursor_u16(cursor);
        struct cursor body =
            cursor_split(cursor, (uint64_t)cursor_u16(cursor) - RECORD_HEADER_SIZE);
        add_build_id(info, misc, &body);
        if (body.failed)
            cursor_fail(cursor);
    }
}

static void read_event_names(struct recording_info *info, struct cursor *cursor)
{
    uint32_t count = cursor_u32(cursor), attr_size = cursor_u32(cursor);
    for (uint32_t i = 0; i < count && !cursor->failed; i++) {
        cursor_take(cursor, attr_size);
        uint32_t id_count = cursor_u32(cursor);
        const char *name =
            copy_padded(info, cursor_split(cursor, cursor_u32(cursor)), LONGEST_EVENT_NAME);
        struct cursor ids = cursor_split(cursor, (uint64_t)id_count * 8);
        struct event_desc *event = event_table_find(&info->events, cursor_u64(&ids));
        if (!event && i < info->events.list.count)
            event = info->events.list.items[i];
        if (event && !cursor->failed)
            event_desc_rename(event, name);
    }
}

static void read_groups(struct recording_info *info, struct cursor *cursor)
{
    size_t next = 0;
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--) {
        cursor_take(cursor, cursor_u32(cursor));
        uint32_t leader = cursor_u32(cursor);
        size_t end = (size_t)leader + cursor_u32(cursor);
        for (next = MAX(next, leader); next < MIN(end, info->events.list.count); next++)
            info->events.list.items[next]->leader = leader;
    }
}

static void read_command_line(struct recording_info *info, struct cursor *cursor)
{
    if (info->command_line_is_final)
        return;
    string_list_deinit(&info->command_line);
    for (uint32_t left = cursor_u32(cursor); left && !cursor->failed; left--)
        string_list_add(&info->command_line, take_string(info, cursor));
}

static void read_feature(struct recording_info *info, uint64_t feature, struct cursor *cursor)
{
    const char **texts[FEATURE_END] = {
        [FEATURE_HOSTNAME] = &info->hostname,        [FEATURE_OS_RELEASE] = &info->os_release,
        [FEATURE_VERSION] = &info->tool_version,     [FEATURE_ARCH] = &info->arch_name,
        [FEATURE_CPU_DESC] = &info->cpu_description, [FEATURE_CPU_ID] = &info->cpu_id,
    };
    if (feature < FEATURE_END && texts[feature])
        *texts[feature] = take_string(info, cursor);
    switch (feature) {
    case FEATURE_ARCH:
        info->arch = arch_from_name(info->arch_name);
        break;
    case FEATURE_BUILD_ID:
        read_build_ids(info, cursor);
        break;
    case FEATURE_NR_CPUS:
        info->cpus_available = cursor_u32(cursor);
        info->cpus_online = cursor_u32(cursor);
        break;
    case FEATURE_TOTAL_MEMORY:
        info->memory_kb = cursor_u64(cursor);
        break;
    case FEATURE_COMMAND_LINE:
        read_command_line(info, cursor);
        break;
    case FEATURE_EVENT_DESC:
        read_event_names(info, cursor);
        break;
    case FEATURE_GROUP_DESC:
        read_groups(info, cursor);
        break;
    case FEATURE_SAMPLE_TIME:
        info->first_time = cursor_u64(cursor);
        info->last_time = cursor_u64(cursor);
        break;
    case FEATURE_DIR_FORMAT:
        info->is_split = cursor_u64(cursor) != 0;
        break;
    case FEATURE_COMPRESSED:
        info->compressed = true;
        break;
    case FEATURE_CLOCK_DATA:
        cursor_u64(cursor);
        info->wall_reference = cursor_u64(cursor);
        info->clock_reference = cursor_u64(cursor);
        break;
    default:
        break;
    }
}

struct error *recording_info_add_feature(struct recording_info *info, uint64_t feature,
                                         struct cursor contents)
{
    if (!cursor_left(&contents))
        return NULL;
    if (feature == FEATURE_TRACING_DATA) {
        info->events_with_formats = 0;
        return trace_formats_add_tracing_data(info->formats,
                                              (struct bytes){contents.at, cursor_left(&contents)});
    }
    read_feature(info, feature, &contents);
    return contents.failed ? error_create("feature section %" PRIu64 " is malformed", feature)
                           : NULL;
}

static struct error *add_attr_record(struct recording_info *info, struct cursor *body)
{
    struct cursor ahead = *body;
    cursor_u32(&ahead);
    uint32_t size = cursor_u32(&ahead);
    size = size ? size : PERF_ATTR_SIZE_VER0;
    const uint8_t *attr = cursor_take(body, size);
    if (!attr || size < PERF_ATTR_SIZE_VER0)
        return error_create("an event's attributes have the impossible size %u", size);
    return recording_info_add_event(info, (struct bytes){attr, size}, *body);
}

static void explain_fault(struct recording_info *info, struct cursor payload)
{
    uint32_t fault = cursor_u32(&payload);
    const char *explanation = cursor_string(&payload);
    if (!payload.failed && fault >= STACK_FIRST_EXPLAINED && fault < MOST_STACK_FAULTS &&
        !info->fault_explanations[fault])
        info->fault_explanations[fault] = arena_string(&info->arena, explanation);
}

static void add_extension(struct recording_info *info, struct extension extension)
{
    if (extension.kind == EXTENSION_STACK_FAULT)
        explain_fault(info, extension.payload);
    uint64_t first = cursor_u64(&extension.payload);
    struct event_desc *event =
        first < info->events.list.count ? info->events.list.items[first] : NULL;
    if (extension.kind == EXTENSION_FLAGGED_EVENT && event) {
        event->flagged = true;
        event->lacks = (unsigned)cursor_u64(&extension.payload);
        event->states_comms = event->lacks && event->attr.sample_type & PERF_SAMPLE_AUX;
    }
    if (extension.kind == EXTENSION_COUNTED_EVENT && event)
        event->is_counted = event->attr.sample_type & PERF_SAMPLE_WEIGHT;
    if (extension.kind == EXTENSION_EVENT_COST && event) {
        event->cost.plain = cursor_u32(&extension.payload);
        event->cost.stepped = cursor_u32(&extension.payload);
    }
    while (extension.kind == EXTENSION_MORE_IDS && event && cursor_left(&extension.payload) >= 8)
        event_table_add_id(&info->events, event, cursor_u64(&extension.payload));
    if (extension.kind == EXTENSION_CPU_TIME) {
        info->user_time = first;
        info->unseen_kernel_time = cursor_u64(&extension.payload);
        info->end_time = cursor_u64(&extension.payload);
        info->command_end.fate = cursor_u32(&extension.payload);
        info->command_end.number = cursor_u32(&extension.payload);
        info->attached_fate = cursor_u32(&extension.payload);
        cursor_u32(&extension.payload);
        info->whole_since = cursor_u64(&extension.payload);
    }
}

struct error *recording_info_add_record(struct recording_info *info, struct record record)
{
    struct cursor body = record_body(record, info->events.swap);
    if (record.type == RECORD_ATTR)
        return add_attr_record(info, &body);
    if (record.type == RECORD_FEATURE) {
        uint64_t feature = cursor_u64(&body);
        return recording_info_add_feature(info, feature, body);
    }
    if (record.type == RECORD_BUILD_ID) {
        add_build_id(info, record.misc, &body);
    } else if (record.type == EXTENSION_RECORD) {
        add_extension(info, extension_of(record, info->events.swap));
    } else if (record.type == RECORD_EVENT_UPDATE && cursor_u64(&body) == EVENT_UPDATE_NAME) {
        struct event_desc *event = event_table_find(&info->events, cursor_u64(&body));
        if (event)
            event_desc_rename(event, copy_padded(info, body, LONGEST_EVENT_NAME));
    }
    return body.failed ? error_create("a %s record is too short", record_type_name(record.type))
                       : NULL;
}

struct error *recording_info_add_records(struct recording_info *info, struct bytes records)
{
    struct cursor cursor = cursor_make(records.data, records.size, info->events.swap);
    while (cursor_left(&cursor) >= RECORD_HEADER_SIZE) {
        struct record record = record_at(cursor.at, cursor.swap);
        if (record.size < RECORD_HEADER_SIZE || !cursor_take(&cursor, record.size))
            return error_create("its description is malformed");
        struct cursor body = record_body(record, cursor.swap);
        if (record.type == RECORD_TRACING_DATA)
            TRY(recording_info_add_feature(info, FEATURE_TRACING_DATA,
                                           cursor_split(&cursor, cursor_u32(&body))));
        else
            TRY(recording_info_add_record(info, record));
    }
    return NULL;
}

/* What is missing from the samples of the event, or NULL. */
static const char *event_omission(const struct event_table *events, const struct event_desc *event,
                                  const char **code)
{
    const struct perf_event_attr *attr = &event->attr;
    *code = "no_ids";
    if (!event_table_tells_apart(events, event))
        return events->list.items[0]->sample.id
                   ? "some events have no id where the first has it, so their samples are left out "
                     "or count as another event's; record one event at a time"
                   : "it has several events and its samples have no ids, so all count as the first "
                     "event's; record one event at a time";
    *code = "no_periods";
    if (attr->read_format & PERF_FORMAT_GROUP && attr->sample_type & PERF_SAMPLE_READ &&
        !event_reads_growth(event))
        return "the counters in its samples have no ids or were written backwards, so only the "
               "leaders of its groups are shown; record without --overwrite or :S";
    if (attr->freq && !event->sample.period && !event_counts_time(event) &&
        !event_reads_growth(event))
        return "samples that were taken at a frequency have no periods, so they weigh the same and "
               "their sums are not counts of events; record without --no-period";
    return NULL;
}

void recording_info_warn(const struct recording_info *info, const char *name,
                         struct warnings *warnings)
{
    vector_for_each (event, &info->events.list) {
        const char *code;
        const char *text =
            event_is_dummy(*event) ? NULL : event_omission(&info->events, *event, &code);
        if (text)
            warnings_add(warnings, code, "%s: %s", name, text);
    }
}

const struct build_id *recording_info_build_id(void *untyped, const char *path)
{
    const struct recording_info *info = untyped;
    uint32_t index;
    return interner_find(&info->build_id_paths, path, strlen(path), &index)
               ? &info->build_ids.items[index].id
               : NULL;
}

bool recording_info_has_tracepoint(const struct recording_info *info, const char *glob)
{
    vector_for_each (event, &info->events.list) {
        if (trace_format_matches((*event)->format, glob))
            return true;
    }
    return false;
}

const struct event_desc *recording_info_event(const struct recording_info *info, const char *name)
{
    vector_for_each (event, &info->events.list) {
        if (!strcmp((*event)->name, name))
            return *event;
    }
    vector_for_each (event, &info->events.list) {
        const struct trace_format *format = (*event)->format;
        const char *rest = format ? after_prefix(name, format->system) : NULL;
        if (rest && *rest == ':' && !strcmp(rest + 1, format->name))
            return *event;
    }
    return NULL;
}
