/* What each thread of a target does at one moment, and who waits for whom. */
#pragma once

#include "capture/inspect/thread_view.h"
#include "pipeline/workers/pipeline.h"

struct stuck_thread;

struct awaited_lock {
    const char *kind; /* "mutex", "condvar" and so on; NULL if the thread waits for no futex */
    const char *name;
    uint64_t address;
    bool has_timeout;
    pid_t owner_tid;            /* of a join, the thread that is awaited; 0 if unknown */
    bool owner_is_gone;         /* it exited, or a fork left it in another process */
    struct stuck_thread *owner; /* NULL unless it is in the target */
};

struct stuck_thread {
    const struct thread_view *view;
    const char *name;
    char *wait_channel; /* the innermost kernel function, where the kernel's stack is hidden */
    bool has_stack;
    struct stack_id stack;
    struct awaited_lock lock;
    bool is_deadlocked;
};

/* Threads with the same state, call and stacks. */
struct stuck_group {
    struct stuck_thread **threads;
    size_t count;
};

/* Set the first two and zero the rest. Names belong to the catalog. */
struct stuck_report {
    const struct thread_views *views;
    struct catalog *catalog;

    VECTOR(struct stuck_thread) threads; /* one for each view */
    /* The first thread of each cycle, whose locks' owners lead back to it. */
    VECTOR(struct stuck_thread *) deadlocks;
    /* Those with a deadlocked thread first, and then the smallest: a pool is rarely the news. */
    VECTOR(struct stuck_group) groups;
    VECTOR(struct stuck_thread *) members;
};

/* For a recording with one sample for each view, whose period is the index of that view. */
struct consumer stuck_report_consumer(struct stuck_report *report);
/* Afterwards, while the threads still sleep: finds owners and deadlocks, and makes the groups. */
void stuck_report_finish(struct stuck_report *report, struct warnings *warnings);
void stuck_report_deinit(struct stuck_report *report);

/* "sleeping", "running" and so on. */
const char *stuck_thread_state(const struct stuck_thread *thread);
/* The call that it waits in or was stopped in, or NULL. */
const struct syscall_event *stuck_thread_call(const struct stuck_thread *thread);
