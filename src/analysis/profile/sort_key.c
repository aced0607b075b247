#include "analysis/profile/sort_key.h"

#include "analysis/profile/descriptor_field.h"
#include "analysis/profile/field_set.h"
#include "base/file.h"
#include "base/parse.h"
#include "base/suggest.h"
#include "event/waker.h"
#include "tracepoint/format.h"

static struct label named(const struct label_source *source, struct name_id name)
{
    return (struct label){catalog_name(source->profile->catalog, name)};
}

struct label label_of_text(const struct label_source *source, const char *text)
{
    return named(source, catalog_add_name(source->profile->catalog, text));
}

static const struct thread *thread_of(const struct label_source *source)
{
    return catalog_thread(source->profile->catalog, source->row->thread);
}

static const struct named_frame *frame_of(const struct label_source *source)
{
    return frame_table_get(source->frames, source->frame);
}

static struct label task_label(const struct label_source *source, int32_t id)
{
    return (struct label){
        named(source, profile_last_name(source->profile, thread_of(source), id)).text, id};
}

static struct label comm_label(const struct label_source *source)
{
    return named(source, thread_of(source)->comm);
}

static struct label thread_label(const struct label_source *source)
{
    return task_label(source, thread_of(source)->tid);
}

static struct label process_label(const struct label_source *source)
{
    return task_label(source, thread_of(source)->pid);
}

static struct label cpu_label(const struct label_source *source)
{
    return (struct label){"", (int32_t)source->row->cpu};
}

static struct label host_label(const struct label_source *source)
{
    return named(source, thread_of(source)->host);
}

static struct label file_label(const struct label_source *source)
{
    return named(source, thread_of(source)->file);
}

static struct label name_label(const struct label_source *source)
{
    if (source->row->name.index)
        return named(source, source->row->name);
    return (struct label){source->profile->events.items[source->row->event].name};
}

struct label label_of_field(const struct label_source *source)
{
    return named(source, profile_field(source->profile, source->row, source->field));
}

static struct label stack_label(const struct label_source *source)
{
    struct stack stack = catalog_stack(source->profile->catalog, source->row->stack);
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    AUTO_VECTOR frame_list frames = {0};
    frame_table_spell(source->frames, stack, 0, &frames);
    frame_list_reverse(&frames);
    vector_for_each (frame, &frames) {
        output_string(&text, text.size ? ";" : "");
        output_string(&text, frame_table_get(source->frames, (struct frame_id){*frame})->name);
    }
    return label_of_text(source, output_as_string(&text));
}

struct label label_of_object(const struct label_source *source)
{
    return (struct label){frame_of(source)->object};
}

struct label label_of_symbol(const struct label_source *source)
{
    struct frame_id function = frame_of(source)->function;
    return (struct label){frame_table_get(source->frames, function)->name, function.index};
}

struct label label_of_line(const struct label_source *source)
{
    const struct named_frame *frame = frame_of(source);
    if (!frame->file)
        return label_of_text(source, frame->name);
    AUTO_FREE char *text = xasprintf("%s:%u", path_base_name(frame->file), frame->line);
    return label_of_text(source, text);
}

static struct label source_file_label(const struct label_source *source)
{
    return label_of_text(source,
                         frame_of(source)->file ? path_base_name(frame_of(source)->file) : "");
}

static const struct sort_key known_keys[] = {
    {"comm", "Command", "comm", LABEL_TEXT, comm_label},
    {"pid", "    Pid:Command", "tid", LABEL_THREAD, thread_label},
    {"tid", "    Pid:Command", "tid", LABEL_THREAD, thread_label},
    {"tgid", "   Tgid:Command", "pid", LABEL_THREAD, process_label},
    {"cpu", "CPU", "cpu", LABEL_CPU, cpu_label, .needs_cpu = true},
    {"host", "Host", "host", LABEL_TEXT, host_label},
    {"file", "File", "file", LABEL_TEXT, file_label},
    {"name", "Name", "name", LABEL_TEXT, name_label},
    {"stack", "Stack", "stack", LABEL_TEXT, stack_label, .needs_chains = true},
    {FIELD_WAKER, "Waker", FIELD_WAKER, LABEL_TEXT, label_of_field, FIELD_WAKER},
    {FIELD_COMMAND_LINE, "Command line", FIELD_COMMAND_LINE, LABEL_LONG, label_of_field,
     FIELD_COMMAND_LINE},
    {"dso", "Shared Object", "dso", LABEL_TEXT, label_of_object, .per_frame = true},
    {"sym", "Symbol", "sym", LABEL_SYMBOL, label_of_symbol, .per_frame = true},
    {"symbol", "Symbol", "sym", LABEL_SYMBOL, label_of_symbol, .per_frame = true},
    {"srcline", "Source:Line", "srcline", LABEL_TEXT, label_of_line, .per_frame = true,
     .needs_lines = true},
    {"srcfile", "Source File", "srcfile", LABEL_TEXT, source_file_label, .per_frame = true,
     .needs_lines = true},
    {0},
};

/* perf's keys that stint lacks. */
static const char missing_keys[] =
    "addr addr_from addr_to cache callchain_branch_abort callchain_branch_cycles "
    "callchain_branch_predicted cgroup_id code_page_size comm_nodigit data_page_size dso_size dtlb "
    "ipc_lbr ipc_null memory overhead_guest_sys overhead_guest_us simd socket symbol_iaddr "
    "symbol_size symoff trace_fields transaction type typecln typeoff weight1 weight2 weight3";

size_t profile_keep_field(struct profile *profile, const char *name)
{
    size_t index = profile_field_index(profile, name);
    if (index == profile->fields.count)
        string_list_add(&profile->fields, name);
    profile->with_wakers |= !strcmp(name, FIELD_WAKER);
    profile->by_time |= !strcmp(name, FIELD_TIME);
    profile->by_parallelism |= !strcmp(name, FIELD_PARALLELISM);
    return index;
}

static struct sort_key field_key(struct profile *profile, const char *name)
{
    size_t index = profile_keep_field(profile, name);
    name = profile->fields.items[index];
    const char *dot = strrchr(name, '.');
    bool is_trace = !strcmp(name, FIELD_TRACE);
    return (struct sort_key){name,           is_trace ? "Trace output" : dot ? dot + 1 : name,
                             name,           is_trace ? LABEL_TEXT : LABEL_FIELD,
                             label_of_field, name};
}

bool events_have_field(const struct event_table *events, const char *name)
{
    for (size_t i = 0; events && i < events->list.count; i++) {
        const struct event_desc *event = events->list.items[i];
        if (field_find(event, name) || (event->format && !strcmp(name, FIELD_TRACE)) ||
            (event_has_descriptor_field(event) && !strcmp(name, FIELD_DESCRIPTOR)))
            return true;
    }
    return false;
}

static struct error *refuse_key(const char *name, const struct event_table *events)
{
    const char *known =
        "the main keys are comm, pid, tid, tgid, cpu, dso, sym, srcline, srcfile, host, file, "
        "name, "
        "stack, waker, cmdline, time, cgroup, parent, and for tracepoints trace or any field";
    CLEANUP(string_list_deinit) string_list missing = {0};
    string_list_split(&missing, missing_keys, " ");
    if (string_list_contains(&missing, name))
        return error_usage("perf's sort key '%s' is not in stint; %s", name, known);
    struct suggestions suggestions = {.typed = name};
    for (const struct sort_key *key = known_keys; key->name; key++)
        suggestions_offer(&suggestions, key->name);
    for (const struct sort_key *key = sample_keys; key->name; key++)
        suggestions_offer(&suggestions, key->name);
    for (size_t i = 0; events && i < events->list.count; i++) {
        const struct trace_format *format = events->list.items[i]->format;
        for (size_t field = 0; format && field < format->field_count; field++)
            suggestions_offer(&suggestions, format->fields[field].name);
    }
    return suggestions_advise(&suggestions, error_usage("unknown sort key '%s'", name), "", known);
}

static const struct sort_key *find_among(const struct sort_key *keys, const char *name)
{
    while (keys->name && strcasecmp(keys->name, name) != 0)
        keys++;
    return keys->name ? keys : NULL;
}

/* A tracepoint's field goes before the keys of sample_keys.c, whose names are common words. */
static struct error *find_key(const char *name, struct profile *profile,
                              const struct event_table *events, struct sort_key *key)
{
    const struct sort_key *known = find_among(known_keys, name);
    bool is_field = events_have_field(events, name) || string_list_contains(&profile->fields, name);
    if (!known && !is_field && !(known = find_among(sample_keys, name)))
        return refuse_key(name, events);
    *key = known ? *known : field_key(profile, name);
    if (!key->source)
        return NULL;
    if (!events && !string_list_contains(&profile->fields, key->source))
        return error_create("that was not collected; run 'stint report --sort %s'", key->name);
    if (events && !strcmp(key->source, FIELD_WAKER) && known && !events_have_wakers(events))
        return error_create("the recording does not say who ended each wait; " WAKERS_REMEDY);
    key->field = profile_keep_field(profile, key->source);
    return NULL;
}

struct error *sort_keys_add(struct sort_keys *keys, const char *name, struct profile *profile,
                            const struct event_table *events, size_t *index)
{
    struct sort_key key = {.json_name = ""};
    TRY(find_key(name, profile, events, &key));
    for (*index = 0; *index < keys->count; ++*index) {
        if (!strcmp(keys->keys[*index].json_name, key.json_name))
            return NULL;
    }
    if (keys->count == MOST_SORT_KEYS)
        return error_usage("more than %d sort keys; use fewer", MOST_SORT_KEYS);
    keys->keys[keys->count++] = key;
    profile->by_cpu |= key.needs_cpu;
    profile->without_chains &= !key.needs_chains;
    return NULL;
}

struct error *sort_keys_parse(struct sort_keys *keys, const char *text, struct profile *profile,
                              const struct event_table *events)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    string_list_split(&names, text, ", ");
    keys->count = 0;
    vector_for_each (name, &names)
        TRY(sort_keys_add(keys, *name, profile, events, &(size_t){0}));
    return keys->count ? NULL : error_usage("no sort key was given; try comm,dso,sym");
}

unsigned sort_keys_detail(const struct sort_keys *keys)
{
    unsigned detail = 0;
    for (size_t i = 0; i < keys->count; i++)
        detail |= keys->keys[i].needs_lines ? FRAMES_LINES : 0;
    return detail;
}

bool sort_keys_need_names(const struct sort_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->keys[i].style == LABEL_SYMBOL)
            return true;
    }
    return sort_keys_detail(keys) || sort_keys_have(keys, "stack");
}

bool sort_keys_have(const struct sort_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (!strcmp(keys->keys[i].json_name, name))
            return true;
    }
    return false;
}

static void print_symbol(const struct frame_table *frames, struct frame_id id,
                         struct output *output)
{
    const struct named_frame *frame = frame_table_get(frames, id);
    if (frames->has_places && frame->start)
        output_printf(output, "0x%-16" PRIx64 " ", frame->start);
    else if (frames->has_places)
        output_printf(output, "%-18s ", "-");
    output_bytes(output, (const char[]){'[', frame->level, ']', ' '}, 4);
    if (frame->unknown && after_prefix(frame->name, "0x"))
        output_printf(output, "0x%016" PRIx64, frame->start);
    else
        output_string(output, frame->name);
    output_string(output, frame->inlined ? " (inlined)" : "");
}

void label_print(const struct sort_key *key, struct label label, const struct frame_table *frames,
                 struct output *output)
{
    if (key->style == LABEL_SYMBOL)
        print_symbol(frames, (struct frame_id){(uint32_t)label.number}, output);
    else if (key->style == LABEL_THREAD)
        output_printf(output, "%7" PRId64 ":%s", label.number, label.text);
    else if (key->style == LABEL_CPU)
        output_printf(output, "%.3" PRId64, label.number);
    else
        output_string(output, label.text);
}

int label_compare(const struct sort_key *key, struct label a, struct label b)
{
    if (a.number != b.number || a.text == b.text)
        return COMPARE(a.number, b.number);
    return key->style == LABEL_FIELD ? strverscmp(a.text, b.text) : strcmp(a.text, b.text);
}
