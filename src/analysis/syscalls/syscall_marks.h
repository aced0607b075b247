/* The workers' half of a replay: it turns records into marks for the pairing engine. */
#pragma once

#include "analysis/spans/pairing.h"
#include "analysis/syscalls/syscall_plan.h"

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
    uint16_t arch;
    uint16_t was_found; /* an entry that stands for a call which was already under way */

    uint64_t arguments[SYSCALL_MOST_ARGUMENTS];
    struct stack_id stack;
    uint16_t has_stack;
    uint32_t contents_size;
    /* Where a call's contents lie in the worker's `texts`, or the terminated name and text of
     * another event. Once a call is committed, it is their key in syscall_lines. */
    size_t text;
};

#define BARE_MARK_SIZE offsetof(struct syscall_mark, arguments)

/* Each worker's state. */
struct syscall_marker_state {
    VECTOR(struct event_plan) plans; /* by event */
    struct output texts;
    uint64_t space_id; /* the address space that the next three are about, plus 1 */
    enum arch arch;
    int32_t execve, execveat;
    struct task_ref caller; /* of the last call in this window; `arch` is its */
};

struct streak;

/* A consumer's callbacks. */
void syscall_marks_sample(struct worker *worker, const struct sample *sample);
void syscall_marks_streak(struct worker *worker, struct streak *shared);
void syscall_marks_side_record(struct worker *worker, const struct side_record *side);
void syscall_marks_window_done(struct worker *worker);
void syscall_marks_release(struct worker *worker);
