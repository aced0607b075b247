/* The workers' half of the scheduler's model: turns sched:sched_switch, the wake-up tracepoints,
 * samples of context switches and the kernel's records of tasks into changes for scheduler.h. */
#pragma once

#include "pipeline/workers/worker.h"

enum activity {
    ACTIVITY_UNKNOWN,
    ACTIVITY_RUNNING,
    ACTIVITY_RUNNABLE,
    ACTIVITY_BLOCKED,
};

/* Where a thread was when it left a CPU, or when it woke another. */
struct sched_site {
    struct thread_id thread;
    struct stack_id stack;
    uint32_t cpu;
    uint32_t fields; /* left to the model's user, who may set it in a change */
    bool has_stack;
    bool in_interrupt; /* so the thread only happened to be running */
};

enum change_kind {
    CHANGE_NONE,
    CHANGE_TRACED_SWITCH,
    CHANGE_TRACED_WAKE,
    CHANGE_TRACED_WAKER, /* runs in the waker, a little before the wake-up takes effect */
    CHANGE_LEAVING,      /* a sample of the switch whose record follows */
    CHANGE_IN,
    CHANGE_OUT,
    CHANGE_SEEN,
    CHANGE_FOUND, /* it existed before the recording */
    CHANGE_RAN,
    CHANGE_EXEC,
    CHANGE_FORK,
    CHANGE_EXIT,
    CHANGE_LOSS,
};

struct state_change {
    uint64_t time;
    struct sched_site site;
    int32_t tid;
    /* Tracepoints give the ids of the first pid namespace, and records those of the recorder's. */
    int32_t traced_tid, traced_other;
    uint8_t kind;
    uint8_t next_activity;
};

struct scheduler_event;

/* Set the first two, and leave the rest zeroed. */
struct change_reader {
    bool wants_stacks;
    bool wants_every_sample; /* any sample is a sign that its thread runs */
    bool has_switches, has_wakeups;
    VECTOR(struct scheduler_event) events;
};

/* Finds the scheduler's events. Call it before each window. */
void change_reader_bind(struct change_reader *reader, const struct event_table *events);
void change_reader_deinit(struct change_reader *reader);
/* Whether it is one of the scheduler's tracepoints. */
bool change_reader_traces(const struct change_reader *reader, const struct event_desc *event);

/* These two are safe across threads. They return false for a record that says nothing of states. */
bool change_from_sample(const struct change_reader *reader, struct worker *worker,
                        const struct sample *sample, struct state_change *change);
bool change_from_side_record(struct worker *worker, const struct side_record *side,
                             struct state_change *change);
