#include "capture/sample/found_threads.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/parse.h"
#include "host/kallsyms_lines.h"
#include "perfdata/encode.h"
#include "syscall/contents.h"
#include "tracepoint/format.h"

#define LARGEST_KALLSYMS ((size_t)256 << 20)
#define LARGEST_RAW_DATA 256
/* In the address of a function. It also makes that a return address just inside it. */
#define IS_AMBIGUOUS 1

/* Among all threads of the machine, those that never wake would bury the rest of a profile. */
static bool wants_switches(const struct found_setup *setup)
{
    return setup->plan->switch_event != NO_EVENT && !setup->target->system_wide;
}

/* A filter is the kernel's to evaluate, but that of a trace says the same as its selection. */
static bool wants_entries(const struct found_setup *setup, const struct event_desc *event)
{
    if (trace_format_matches(event->format, "raw_syscalls:sys_enter") && setup->options->syscalls)
        return true;
    return setup->options->open_calls && !setup->specs->items[event->index].filter &&
           trace_format_matches(event->format, "*syscalls:sys_enter*");
}

void found_threads_look(struct found_threads *found, struct found_setup setup)
{
    const struct target_options *options = setup.target->options;
    found->setup = setup;
    if (setup.target->is_workload || options->cpus.count || options->cgroups)
        return;
    bool is_wanted = wants_switches(&setup);
    unsigned detail = is_wanted ? VIEW_USER_STACK : 0;
    if (is_wanted && !setup.specs->items[setup.plan->switch_event].attr.exclude_kernel &&
        !error_discard(
            file_read(RUNNING_KALLSYMS, LARGEST_KALLSYMS, &found->kallsyms, &found->kallsyms_size)))
        detail |= VIEW_KERNEL_STACK;
    vector_for_each (event, &setup.events->list) {
        if (!wants_entries(&setup, *event))
            continue;
        is_wanted = true;
        detail |= (*event)->attr.sample_type & PERF_SAMPLE_CALLCHAIN ? VIEW_USER_STACK : 0;
    }
    if (!is_wanted)
        return;
    thread_views_take(&found->views, setup.target,
                      detail | (setup.options->syscall_contents ? VIEW_CONTENTS : 0));
    /* Copying took a while, and some have moved on. */
    vector_for_each (view, &found->views.list) {
        if (!thread_view_holds(view))
            thread_views_retake(&found->views, view);
    }
}

void found_threads_confirm(struct found_threads *found, uint64_t time)
{
    found->time = time;
    vector_for_each (view, &found->views.list)
        view->is_resting = thread_view_holds(view);
}

static uint64_t key_of(const char *function)
{
    return hash_bytes(function, strlen(function));
}

/* /proc names the kernel's frames, and samples need their addresses. */
static void find_functions(const struct found_threads *found, u64_table *starts)
{
    vector_for_each (view, &found->views.list) {
        vector_for_each (frame, &view->kernel_frames)
            u64_table_get(starts, key_of(frame->function));
    }
    struct cursor text = cursor_make(found->kallsyms, found->kallsyms_size, false);
    for (struct kallsyms_line line; starts->count && kallsyms_next_line(&text, &line);) {
        struct u64_entry *start =
            u64_table_find(starts, hash_bytes(line.name.at, cursor_left(&line.name)));
        /* Of two functions with one name, only the start of either is sure to have that name. */
        if (start && kallsyms_line_is_code(&line))
            start->value = start->value ? start->value | IS_AMBIGUOUS : line.address;
    }
}

static void add_kernel_chain(const struct thread_view *view, const u64_table *starts,
                             struct output *chain)
{
    vector_for_each (frame, &view->kernel_frames) {
        uint64_t start = u64_table_find(starts, key_of(frame->function))->value;
        if (start && !chain->size)
            output_u64(chain, (uint64_t)PERF_CONTEXT_KERNEL);
        if (start)
            output_u64(chain, start & IS_AMBIGUOUS ? start : start + frame->offset);
    }
}

/* `chain` has the kernel's frames, if any. */
static void add_sample(const struct found_threads *found, struct thread_view *view,
                       const struct event_desc *event, struct output *chain, struct bytes raw,
                       struct output *records)
{
    const struct found_setup *setup = &found->setup;
    bool in_kernel = chain->size > 0;
    bool is_unwound =
        !setup->is_saved || sampling_rewrites(setup->plan, setup->specs, event->index);
    if (event->attr.sample_type & PERF_SAMPLE_CALLCHAIN)
        thread_view_add_user_chain(view, is_unwound ? setup->exchange : NULL, found->time, chain);
    struct words words = {(const uint8_t *)chain->data, chain->size / 8};
    encode_sample(
        records, &event->attr,
        &(struct made_up_sample){
            .misc = MISC_FOUND | (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER),
            .pid = view->pid,
            .tid = view->tid,
            .cpu = view->cpu,
            .id = event->ids.items[0],
            .ip = in_kernel ? words_at(words, 1, false) : view->position.instruction_pointer,
            .time = found->time,
            .chain = words,
            .raw = raw});
}

/* The fields of either kind of entry are the call's number and then its arguments. */
static void encode_fields(const struct trace_format *format, const struct thread_view *view,
                          struct output *raw)
{
    uint64_t values[1 + SYSCALL_MOST_ARGUMENTS] = {(uint64_t)view->position.call.number};
    memcpy(values + 1, view->position.call.arguments, sizeof view->position.call.arguments);
    uint8_t data[LARGEST_RAW_DATA] = {0};
    size_t size = 0, used = 0;
    for (size_t i = 0; i < format->field_count; i++) {
        const struct trace_field *field = &format->fields[i];
        if (field->offset + field->size > sizeof data - 8)
            continue;
        size = MAX(size, field->offset + field->size);
        for (uint32_t at = 0; field->place == TRACE_FIELD_INLINE && at < field->size;
             at += field->element_size) {
            uint64_t value = !strcmp(field->name, "common_type")           ? format->id
                             : !strcmp(field->name, "common_pid")          ? (uint64_t)view->tid
                             : field->common || used == ARRAY_SIZE(values) ? 0
                                                                           : values[used++];
            memcpy(data + field->offset + at, &value, MIN(field->element_size, sizeof value));
        }
    }
    /* Padded as the kernel does. */
    output_bytes(raw, data, align_up(size + sizeof(uint32_t), 8) - sizeof(uint32_t));
}

static bool is_entry_of(const struct found_setup *setup, const struct event_desc *event,
                        const struct syscall_event *call)
{
    const char *own = after_prefix(event->format->name, "sys_enter_");
    if (own)
        return call->arch == ARCH_NATIVE &&
               call->number == syscall_number(ARCH_NATIVE, syscall_name_of_tracepoint(own));
    return !setup->options->syscalls ||
           syscall_selection_has(setup->options->syscalls, call->arch, call->number);
}

static void add_entries(const struct found_threads *found, const struct event_desc *event,
                        struct output *records)
{
    vector_for_each (view, &found->views.list) {
        const struct syscall_event *call = thread_view_call(view);
        if (!call || !is_entry_of(&found->setup, event, call))
            continue;
        AUTO_OUTPUT struct output raw = OUTPUT_MEMORY;
        AUTO_OUTPUT struct output chain = OUTPUT_MEMORY;
        encode_fields(event->format, view, &raw);
        if (found->setup.options->syscall_contents)
            contents_encode(call->contents, &raw);
        add_sample(found, view, event, &chain, output_contents(&raw), records);
    }
}

static void add_switches(const struct found_threads *found, struct output *records)
{
    struct event_desc *const *events = found->setup.events->list.items;
    const struct event_desc *tracker = events[found->setup.plan->tracker];
    AUTO_TABLE u64_table starts = {0};
    find_functions(found, &starts);
    vector_for_each (view, &found->views.list) {
        if (!view->is_resting)
            continue;
        AUTO_OUTPUT struct output chain = OUTPUT_MEMORY;
        add_kernel_chain(view, &starts, &chain);
        add_sample(found, view, events[found->setup.plan->switch_event], &chain, (struct bytes){0},
                   records);
        encode_switch_out(records, &tracker->attr,
                          &(struct made_up_sample){.pid = view->pid,
                                                   .tid = view->tid,
                                                   .cpu = view->cpu,
                                                   .id = tracker->ids.items[0],
                                                   .time = found->time});
    }
}

void found_threads_encode(struct found_threads *found, struct output *records)
{
    if (!found->views.list.count)
        return;
    vector_for_each (view, &found->views.list) {
        if (view->is_resting)
            thread_view_read_heap(view, found->setup.runtimes);
    }
    vector_for_each (event, &found->setup.events->list) {
        if ((*event)->ids.count && wants_entries(&found->setup, *event))
            add_entries(found, *event, records);
    }
    if (wants_switches(&found->setup))
        add_switches(found, records);
    found_threads_deinit(found);
}

void found_threads_deinit(struct found_threads *found)
{
    thread_views_deinit(&found->views);
    free(TAKE(found->kallsyms));
}
