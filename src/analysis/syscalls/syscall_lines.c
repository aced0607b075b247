#include "analysis/syscalls/syscall_lines.h"

#include "pipeline/stacks/frames.h"

static struct traced_stack name_frames(struct syscall_lines *lines, struct stack_id id,
                                       bool with_kernel)
{
    struct stack stack = catalog_stack(lines->catalog, id);
    struct traced_frame *frames = arena_allocate(&lines->arena, stack.depth * sizeof *frames);
    size_t count = 0;
    for (size_t i = 0; i < stack.depth; i++) {
        const struct location *location = catalog_location(lines->catalog, stack.frames[i]);
        if (with_kernel || location->mode != PERF_RECORD_MISC_KERNEL)
            frames[count++] = (struct traced_frame){
                location_function(location).function,
                location->marker ? NULL : location_object_path(location), location->offset};
    }
    return (struct traced_stack){frames, count};
}

/* False if the stack is too shallow for its line to be shown. */
static bool find_stack(struct syscall_lines *lines, const struct syscall_mark *mark,
                       bool with_kernel, struct traced_stack *stack)
{
    const struct syscall_replay_options *options = lines->options;
    if (mark && mark->has_stack) {
        uint64_t key = (uint64_t)mark->stack.index << 1 | with_kernel;
        struct cached_frames *cached = table_get(&lines->stacks, &key);
        if (!cached->stack.frames)
            cached->stack = name_frames(lines, mark->stack, with_kernel);
        *stack = cached->stack;
    }
    bool deep_enough = stack->count >= options->fewest_frames;
    if (options->most_frames)
        stack->count = MIN(stack->count, options->most_frames);
    return deep_enough;
}

static struct traced_thread thread_of(const struct syscall_lines *lines, struct thread_id id)
{
    const struct thread *thread = catalog_thread(lines->catalog, id);
    return (struct traced_thread){
        .pid = thread->pid, .tid = thread->tid, .name = catalog_name(lines->catalog, thread->comm)};
}

void syscall_lines_hold(struct syscall_lines *lines, struct syscall_mark *mark,
                        const struct output *texts)
{
    if (!mark->contents_size)
        return;
    void *contents = xmemdup(texts->data + mark->text, mark->contents_size);
    mark->text = ++lines->last_key;
    u64_table_get(&lines->held, mark->text)->pointer = contents;
}

static void *held_contents(const struct syscall_lines *lines, const struct syscall_mark *mark)
{
    const struct u64_entry *held =
        mark && mark->contents_size ? u64_table_find(&lines->held, mark->text) : NULL;
    return held ? held->pointer : NULL;
}

void syscall_lines_release(struct syscall_lines *lines, const struct syscall_mark *mark)
{
    AUTO_FREE void *contents = held_contents(lines, mark);
    if (contents)
        table_remove(&lines->held, &(uint64_t){mark->text});
}

static void join_contents(struct syscall_lines *lines, const struct syscall_mark *mark)
{
    const void *contents = held_contents(lines, mark);
    if (contents)
        output_bytes(&lines->joined, contents, mark->contents_size);
}

void syscall_lines_call(struct syscall_lines *lines, const struct syscall_mark *entry,
                        const struct syscall_mark *exit, struct thread_id id,
                        struct syscall_event *event)
{
    if (!find_stack(lines, entry, lines->options->kernel_frames, &event->stack))
        return;
    if (entry)
        memcpy(event->arguments, entry->arguments, sizeof event->arguments);
    lines->joined.fd = -1;
    lines->joined.size = 0;
    join_contents(lines, entry);
    join_contents(lines, exit);
    event->contents = output_contents(&lines->joined);
    struct traced_thread thread = thread_of(lines, id);
    lines->collector->sink.line(lines->collector, &thread, event);
}

void syscall_lines_event(struct syscall_lines *lines, const struct syscall_mark *mark,
                         const struct output *texts)
{
    const char *name = texts->data + mark->text;
    struct traced_event event = {mark->mark.time, name, name + strlen(name) + 1};
    struct traced_thread thread = thread_of(lines, mark->thread);
    if (find_stack(lines, mark, true, &event.stack))
        syscall_collector_event(lines->collector, &thread, &event);
}

void syscall_lines_forget_stacks(struct syscall_lines *lines)
{
    table_deinit(&lines->stacks);
    arena_deinit(&lines->arena);
}

void syscall_lines_deinit(struct syscall_lines *lines)
{
    syscall_lines_forget_stacks(lines);
    vector_for_each (held, &lines->held)
        free(held->pointer);
    table_deinit(&lines->held);
    output_deinit(&lines->joined);
}
