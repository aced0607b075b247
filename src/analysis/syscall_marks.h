/* The workers' half of a replay: it turns records into marks for the pairing engine. */
#pragma once

#include "analysis/pairing.h"
#include "analysis/syscall_replay.h"

/* Marks that are not for the engine. */
enum syscall_role {
    ROLE_BIRTH = MARK_LOSS + 1,
    ROLE_DEATH,
    ROLE_RENAME,
    ROLE_SWITCH_IN,
    ROLE_SWITCH_OUT,
    ROLE_RUNTIME, /* of the thread in `key`, which need not be `thread` */
    ROLE_MAJOR_FAULT,
    ROLE_MINOR_FAULT,
    ROLE_EVENT,
    ROLE_CGROUP_PATH, /* `value` is a name_id */
};

/* The key is the tid. Without lines, a mark ends before `arguments`. */
struct syscall_mark {
    struct mark mark;
    struct thread_id thread;
    int32_t number;
    int64_t value; /* a result, nanoseconds, or a number of faults */
    uint32_t cgroup;
    uint32_t arch;

    uint64_t arguments[SYSCALL_MOST_ARGUMENTS];
    struct name_id strings[SYSCALL_MOST_ARGUMENTS]; /* 0 where the recording has none */
    struct stack_id stack;
    uint32_t has_stack;
    /* Of a fault or another event: where its terminated name and text lie in the worker's `texts`.
     */
    size_t text;
};

enum event_use {
    USE_NONE,
    USE_ENTRY,
    USE_EXIT,
    USE_RUNTIME,
    USE_MAJOR_FAULT,
    USE_MINOR_FAULT,
};

struct event_plan {
    enum event_use use;
    bool printed; /* -e names it */
    const struct trace_field *number, *value;
    const struct trace_field *arguments[SYSCALL_MOST_ARGUMENTS]; /* one array, or one field each */
    const struct trace_field *strings[SYSCALL_MOST_ARGUMENTS];
};

/* The start of the consumer's context. */
struct syscall_marker {
    const struct syscall_replay_options *options;
    bool lines;
    size_t mark_size;
    bool has_raw_calls; /* so syscalls:sys_enter_X is a tracepoint like any other */
};

/* Each worker's state. */
struct syscall_marker_state {
    VECTOR(struct event_plan) plans; /* by event */
    struct output texts;
    uint64_t space_id; /* the address space that the next three are about, plus 1 */
    enum arch arch;
    int32_t execve, execveat;
};

struct event_plan syscall_marks_plan(const struct syscall_marker *marker,
                                     const struct event_desc *event);
/* Whether a pattern of -e names an event. */
bool syscall_marks_names(const char *pattern, const struct event_desc *event);

/* A consumer's callbacks. */
void syscall_marks_sample(struct worker *worker, const struct sample *sample);
void syscall_marks_side_record(struct worker *worker, const struct side_record *side);
void syscall_marks_release(struct worker *worker);
