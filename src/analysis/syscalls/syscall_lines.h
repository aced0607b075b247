/* Turns the marks of a replay into an observer's lines. One thread at a time. */
#pragma once

#include "analysis/syscalls/syscall_marks.h"

struct cached_frames {
    uint64_t key; /* a stack, and whether it keeps the kernel's frames */
    struct traced_stack stack;
};

/* Zero it, and set the first three. */
struct syscall_lines {
    const struct syscall_replay_options *options;
    const struct catalog *catalog;
    struct syscall_collector *collector;
    TABLE(struct cached_frames) stacks;
    struct arena arena;
    u64_table held; /* the contents of marks, from their commit until their call is done */
    uint64_t last_key;
    struct output joined;
};

/* Keeps the contents of an entry or an exit until the second is called with that mark. `texts` are
 * those of the worker that made it. */
void syscall_lines_hold(struct syscall_lines *lines, struct syscall_mark *mark,
                        const struct output *texts);
void syscall_lines_release(struct syscall_lines *lines, const struct syscall_mark *mark);
/* Adds the arguments and the stack of `entry` and the contents of both marks, either of which may
 * be NULL, and hands the call on. */
void syscall_lines_call(struct syscall_lines *lines, const struct syscall_mark *entry,
                        const struct syscall_mark *exit, struct thread_id id,
                        struct syscall_event *event);
/* `texts` are those of the worker that made the mark. */
void syscall_lines_event(struct syscall_lines *lines, const struct syscall_mark *mark,
                         const struct output *texts);
/* For a change of catalog. */
void syscall_lines_forget_stacks(struct syscall_lines *lines);
void syscall_lines_deinit(struct syscall_lines *lines);
