/* Where threads are at this moment, from /proc. They are not stopped or signalled, so a view holds
 * only while its thread sleeps on. One thread. */
#pragma once

#include "capture/inspect/call_reader.h"
#include "capture/inspect/thread_probe.h"
#include "capture/target/target.h"
#include "runtime/runtime_set.h"
#include "unwind/exchange.h"

/* What to read beside the state and the call. */
enum view_detail {
    VIEW_CONTENTS = 1, /* what the call's arguments point at */
    VIEW_USER_STACK = 2,
    VIEW_KERNEL_STACK = 4,
};

struct kernel_frame {
    char *function;
    uint64_t offset; /* of the return address in it */
};

struct thread_view {
    pid_t pid, tid;
    char state; /* the letter of /proc; 0 if the thread is gone */
    uint32_t cpu;
    int refusal;     /* the errno with which its position was refused, or 0 */
    bool is_resting; /* it is neither on a CPU nor waiting for one, and its position is known */
    int64_t sleeps;  /* how often it has given up a CPU */
    struct thread_position position;
    struct event_contents contents;
    struct copied_stack *stack; /* NULL if there is none; owned */
    /* Leaf first. Only root may read them, and they lack the scheduler's own functions. */
    VECTOR(struct kernel_frame) kernel_frames;
    /* In their place, for a thread that was sampled because it runs. */
    VECTOR(uint64_t) kernel_chain;
    struct language_stack lone_frames;
};

struct thread_views {
    VECTOR(struct thread_view) list; /* by pid, then tid */
    unsigned detail;
    bool kernel_is_hidden;
    /* The writable mappings of one process, which say where its stacks end. */
    pid_t mapped_pid;
    interval_list mappings;
};

/* Of the target's threads, or of all but our own for the whole system. */
void thread_views_take(struct thread_views *views, const struct target *target, unsigned detail);
void thread_views_retake(struct thread_views *views, struct thread_view *view);
void thread_views_deinit(struct thread_views *views);

/* Whether it was resting, and has not run since. */
bool thread_view_holds(const struct thread_view *view);
/* The call that it waits in, or NULL. A stopped thread shows the call that it has left. */
const struct syscall_event *thread_view_call(const struct thread_view *view);
/* Gives its stack the frames that it has on the heap. Those of a thread that runs are of another
 * moment, so they take the place of its whole stack. */
void thread_view_read_heap(struct thread_view *view, struct runtime_set *runtimes);
/* The same, but a thread that has woken since its view was taken gets a new view if it rests again.
 */
void thread_views_read_heap(struct thread_views *views, struct thread_view *view,
                            struct runtime_set *runtimes);
/* Appends the user part of its call chain. Its stack goes to the exchange, for the pipeline to
 * unwind with the sample of this time; without an exchange there is only the innermost frame. */
void thread_view_add_user_chain(struct thread_view *view, struct walk_exchange *exchange,
                                uint64_t time, struct output *chain);
