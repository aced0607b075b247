#include "text/syscalls/stuck_threads.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/interner.h"
#include "pipeline/stacks/frames.h"
#include "text/syscalls/syscall_line.h"

struct shown_frame {
    struct frame frame;
    const char *object; /* NULL for a frame that is no code */
    uint64_t offset;
    bool in_kernel;
};

typedef VECTOR(struct shown_frame) shown_frame_list;

static void add_kernel_function(shown_frame_list *frames, const char *function)
{
    vector_push(frames, (struct shown_frame){.frame.function = function, .in_kernel = true});
}

/* Leaf first. */
static shown_frame_list list_frames(const struct stuck_report *report,
                                    const struct stuck_thread *thread, unsigned detail)
{
    shown_frame_list frames = {0};
    vector_for_each (frame, &thread->view->kernel_frames)
        add_kernel_function(&frames, frame->function);
    if (thread->wait_channel)
        add_kernel_function(&frames, thread->wait_channel);
    struct stack stack =
        thread->has_stack ? catalog_stack(report->catalog, thread->stack) : (struct stack){0};
    for (size_t i = 0; i < stack.depth; i++) {
        const struct location *location = catalog_location(report->catalog, stack.frames[i]);
        bool in_kernel = location->mode == PERF_RECORD_MISC_KERNEL;
        struct frame expansion[MOST_INLINED_FRAMES];
        /* Only with the inlined frames does the function get a line of its own code. */
        size_t count = location_frames(location, in_kernel || !detail ? 0 : detail | FRAMES_INLINED,
                                       expansion);
        for (size_t inner = detail & FRAMES_INLINED ? 0 : count - 1; inner < count; inner++)
            vector_push(&frames,
                        (struct shown_frame){
                            .frame = expansion[inner],
                            .object = location->marker ? NULL : location_object_path(location),
                            .offset = location->offset,
                            .in_kernel = in_kernel});
    }
    return frames;
}

static void print_frame(const struct shown_frame *shown, struct output *output)
{
    output_string(output, shown->in_kernel ? "    [k] " : "    [.] ");
    if (shown->frame.function)
        escape_text(output, shown->frame.function);
    else
        output_printf(output, "%#" PRIx64, shown->offset);
    if (shown->frame.file) {
        output_string(output, " at ");
        escape_text(output, path_base_name(shown->frame.file));
        output_printf(output, ":%" PRIu32, shown->frame.line);
    }
    if (shown->object && !shown->in_kernel) {
        output_string(output, " (");
        escape_text(output, shown->frame.inlined ? "inlined" : path_base_name(shown->object));
        output_char(output, ')');
    }
    output_char(output, '\n');
}

static void print_thread(const struct stuck_thread *thread, struct output *output)
{
    escape_text(output, thread->name);
    output_printf(output, "/%d", thread->view->tid);
}

static void print_wait(const struct awaited_lock *lock, struct output *output)
{
    bool is_join = !strcmp(lock->kind, "join");
    output_string(output, "waits for ");
    if (!is_join) {
        output_printf(output, "%s ", lock->kind);
        escape_text(output, lock->name);
        output_string(output, lock->owner_tid ? ", held by " : "");
    }
    if (lock->owner)
        print_thread(lock->owner, output);
    else if (lock->owner_tid)
        output_printf(output, "thread %d", lock->owner_tid);
    else if (is_join)
        output_string(output, "a thread");
    if (is_join)
        output_string(output, " to exit");
    else if (lock->owner_is_gone)
        output_string(output, ", which is no longer in this process");
    else if (!lock->owner_tid && !strcmp(lock->kind, "mutex"))
        output_string(output, ", which does not tell its owner");
    output_char(output, '\n');
}

static void print_deadlock(const struct stuck_thread *first, struct output *output)
{
    output_string(output, "deadlock\n");
    const struct stuck_thread *thread = first;
    do {
        output_string(output, "  ");
        print_thread(thread, output);
        output_char(output, ' ');
        print_wait(&thread->lock, output);
    } while ((thread = thread->lock.owner) != first);
    output_char(output, '\n');
}

static void print_doing(const struct stuck_thread *thread, struct output *output)
{
    const struct syscall_event *call = stuck_thread_call(thread);
    if (call) {
        output_string(output, "    ");
        syscall_line_print_call(call, output);
        output_char(output, '\n');
    }
    if (thread->lock.kind) {
        output_string(output, "    ");
        print_wait(&thread->lock, output);
    }
}

/* Threads whose calls and locks read the same are listed together. */
static void print_members(const struct stuck_group *group, struct output *output)
{
    CLEANUP(interner_deinit) struct interner doings = {0};
    AUTO_VECTOR VECTOR(struct output) names = {0};
    for (size_t i = 0; i < group->count; i++) {
        AUTO_OUTPUT struct output doing = OUTPUT_MEMORY;
        output_char(&doing, '\n');
        print_doing(group->threads[i], &doing);
        uint32_t id = interner_add(&doings, doing.data, doing.size);
        if (id == names.count)
            vector_push(&names, OUTPUT_MEMORY);
        output_string(&names.items[id], names.items[id].size ? ", " : "  ");
        print_thread(group->threads[i], &names.items[id]);
    }
    for (uint32_t id = 0; id < names.count; id++) {
        struct bytes doing = interner_bytes(&doings, id);
        output_bytes(output, names.items[id].data, names.items[id].size);
        output_bytes(output, doing.data, doing.size);
        output_deinit(&names.items[id]);
    }
}

void stuck_threads_print(const struct stuck_report *report, unsigned detail, struct output *output)
{
    vector_for_each (first, &report->deadlocks)
        print_deadlock(*first, output);
    vector_for_each (group, &report->groups) {
        output_printf(output, "%s%zu thread%s, %s\n", group == report->groups.items ? "" : "\n",
                      group->count, plural(group->count), stuck_thread_state(group->threads[0]));
        print_members(group, output);
        AUTO_VECTOR shown_frame_list frames = list_frames(report, group->threads[0], detail);
        vector_for_each (frame, &frames)
            print_frame(frame, output);
    }
}

static void json_lock(const struct awaited_lock *lock, struct json *json)
{
    AUTO_FREE char *address = xasprintf("%#" PRIx64, lock->address);
    json_begin_object(json, "lock");
    json_string(json, "name", lock->name);
    json_string(json, "kind", lock->kind);
    json_string(json, "address", address);
    if (lock->owner_tid) {
        json_signed(json, "owner", lock->owner_tid);
        json_bool(json, "owner_gone", lock->owner_is_gone);
    }
    json_end_object(json);
}

static void json_thread(const struct stuck_thread *thread, struct json *json)
{
    json_begin_object(json, NULL);
    json_string(json, "comm", thread->name);
    json_signed(json, "pid", thread->view->pid);
    json_signed(json, "tid", thread->view->tid);
    if (stuck_thread_call(thread)) {
        json_begin_object(json, "call");
        syscall_line_json_call(stuck_thread_call(thread), json);
        json_end_object(json);
    }
    if (thread->lock.kind)
        json_lock(&thread->lock, json);
    json_end_object(json);
}

static void json_frames(const shown_frame_list *frames, struct json *json)
{
    json_begin_array(json, "kernel_stack");
    vector_for_each (shown, frames) {
        if (shown->in_kernel)
            json_string(json, NULL, shown->frame.function);
    }
    json_end_array(json);
    json_begin_array(json, "stack");
    vector_for_each (shown, frames) {
        if (shown->in_kernel)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "function", shown->frame.function);
        json_string(json, "object", shown->object);
        json_unsigned(json, "offset", shown->offset);
        if (shown->frame.file) {
            json_string(json, "file", shown->frame.file);
            json_unsigned(json, "line", shown->frame.line);
        }
        if (shown->frame.inlined)
            json_bool(json, "inlined", true);
        json_end_object(json);
    }
    json_end_array(json);
}

void stuck_threads_json(const struct stuck_report *report, unsigned detail, struct json *json)
{
    json_begin_array(json, "deadlocks");
    vector_for_each (first, &report->deadlocks) {
        json_begin_array(json, NULL);
        const struct stuck_thread *thread = *first;
        do
            json_thread(thread, json);
        while ((thread = thread->lock.owner) != *first);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "groups");
    vector_for_each (group, &report->groups) {
        json_begin_object(json, NULL);
        json_string(json, "state", stuck_thread_state(group->threads[0]));
        json_begin_array(json, "threads");
        for (size_t i = 0; i < group->count; i++)
            json_thread(group->threads[i], json);
        json_end_array(json);
        AUTO_VECTOR shown_frame_list frames = list_frames(report, group->threads[0], detail);
        json_frames(&frames, json);
        json_end_object(json);
    }
    json_end_array(json);
}
