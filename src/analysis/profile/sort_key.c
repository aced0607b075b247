#include "analysis/profile/sort_key.h"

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

static struct label interned(const struct label_source *source, const char *text)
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

static struct label field_label(const struct label_source *source)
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
    return interned(source, output_as_string(&text));
}

static struct label object_label(const struct label_source *source)
{
    return (struct label){frame_of(source)->object};
}

static struct label symbol_label(const struct label_source *source)
{
    struct frame_id function = frame_of(source)->function;
    return (struct label){frame_table_get(source->frames, function)->name, function.index};
}

static struct label line_label(const struct label_source *source)
{
    const struct named_frame *frame = frame_of(source);
    if (!frame->file)
        return interned(source, frame->name);
    AUTO_FREE char *text = xasprintf("%s:%u", path_base_name(frame->file), frame->line);
    return interned(source, text);
}

static struct label source_file_label(const struct label_source *source)
{
    return interned(source, frame_of(source)->file ? path_base_name(frame_of(source)->file) : "");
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
    {FIELD_WAKER, "Waker", FIELD_WAKER, LABEL_TEXT, field_label},
    {FIELD_COMMAND_LINE, "Command line", FIELD_COMMAND_LINE, LABEL_LONG, field_label},
    {"dso", "Shared Object", "dso", LABEL_TEXT, object_label, .per_frame = true},
    {"sym", "Symbol", "sym", LABEL_SYMBOL, symbol_label, .per_frame = true},
    {"symbol", "Symbol", "sym", LABEL_SYMBOL, symbol_label, .per_frame = true},
    {"srcline", "Source:Line", "srcline", LABEL_TEXT, line_label, .per_frame = true,
     .needs_lines = true},
    {"srcfile", "Source File", "srcfile", LABEL_TEXT, source_file_label, .per_frame = true,
     .needs_lines = true},
};

/* perf's keys that stint lacks. */
static const char *const missing_keys[] = {
    "parent",
    "socket",
    "dso_size",
    "symbol_size",
    "cgroup",
    "cgroup_id",
    "time",
    "weight",
    "local_weight",
    "transaction",
    "code_page_size",
    "ins_lat",
    "local_ins_lat",
    "p_stage_cyc",
    "addr",
    "dso_from",
    "dso_to",
    "symbol_from",
    "symbol_to",
    "srcline_from",
    "srcline_to",
    "mispredict",
    "in_tx",
    "abort",
    "cycles",
    "ipc_lbr",
    "symbol_daddr",
    "dso_daddr",
    "locked",
    "tlb",
    "mem",
    "snoop",
    "dcacheline",
    "phys_daddr",
    "data_page_size",
    "blocked",
    "trace_fields",
    "overhead",
    "overhead_sys",
    "overhead_us",
    "overhead_children",
    "sample",
    "period",
};

static struct sort_key field_key(struct profile *profile, const char *name)
{
    size_t index = 0;
    while (index < profile->fields.count && strcmp(profile->fields.items[index], name) != 0)
        index++;
    if (index == profile->fields.count)
        string_list_add(&profile->fields, name);
    name = profile->fields.items[index];
    const char *dot = strrchr(name, '.');
    bool is_trace = !strcmp(name, FIELD_TRACE);
    return (struct sort_key){name,        is_trace ? "Trace output" : dot ? dot + 1 : name,
                             name,        is_trace ? LABEL_TEXT : LABEL_FIELD,
                             field_label, .field = index};
}

static bool names_field(const char *name, const struct event_table *events)
{
    for (size_t i = 0; events && i < events->list.count; i++) {
        const struct event_desc *event = events->list.items[i];
        if (field_find(event, name) || (event->format && !strcmp(name, FIELD_TRACE)))
            return true;
    }
    return false;
}

static struct error *refuse_key(const char *name, const struct event_table *events)
{
    const char *known = "the keys are comm, pid, tid, tgid, cpu, dso, sym, srcline, srcfile, host, "
                        "file, name, stack, waker, cmdline, and for tracepoints trace or any field";
    for (size_t i = 0; i < ARRAY_SIZE(missing_keys); i++) {
        if (!strcmp(missing_keys[i], name))
            return error_usage("perf's sort key '%s' is not in stint; %s", name, known);
    }
    struct suggestions suggestions = {.typed = name};
    for (size_t i = 0; i < ARRAY_SIZE(known_keys); i++)
        suggestions_offer(&suggestions, known_keys[i].name);
    for (size_t i = 0; events && i < events->list.count; i++) {
        const struct trace_format *format = events->list.items[i]->format;
        for (size_t field = 0; format && field < format->field_count; field++)
            suggestions_offer(&suggestions, format->fields[field].name);
    }
    return suggestions_advise(&suggestions, error_usage("unknown sort key '%s'", name), "", known);
}

/* For a key whose value is worked out for each sample. */
static struct error *collect_field(struct sort_key *key, struct profile *profile,
                                   const struct event_table *events)
{
    bool is_waker = !strcmp(key->name, FIELD_WAKER);
    if (!events && !string_list_contains(&profile->fields, key->name))
        return error_create("that was not collected; run 'stint report --sort %s'", key->name);
    if (is_waker && events && !events_have_wakers(events))
        return error_create("the recording does not say who ended each wait; " WAKERS_REMEDY);
    profile->with_wakers |= is_waker;
    key->field = field_key(profile, key->name).field;
    return NULL;
}

static struct error *add_key(struct sort_keys *keys, const char *name, struct profile *profile,
                             const struct event_table *events)
{
    const struct sort_key *known = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(known_keys); i++)
        known = strcasecmp(known_keys[i].name, name) ? known : &known_keys[i];
    if (!known && !names_field(name, events) && !string_list_contains(&profile->fields, name))
        return refuse_key(name, events);
    struct sort_key key = known ? *known : field_key(profile, name);
    if (known && known->label == field_label)
        TRY(collect_field(&key, profile, events));
    if (sort_keys_have(keys, key.json_name))
        return NULL;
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
        TRY(add_key(keys, *name, profile, events));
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
    return sort_keys_detail(keys) || sort_keys_have(keys, "sym") || sort_keys_have(keys, "stack");
}

bool sort_keys_have(const struct sort_keys *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (!strcmp(keys->keys[i].json_name, name))
            return true;
    }
    return false;
}

static void print_symbol(const struct named_frame *frame, struct output *output)
{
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
        print_symbol(frame_table_get(frames, (struct frame_id){(uint32_t)label.number}), output);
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
