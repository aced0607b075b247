/* What each thread was doing over time, from sched:sched_switch, the wake-up tracepoints and the
 * kernel's context-switch records, in any mix. An ordered consumer makes changes in its workers and
 * applies them in `commit`:
 *
 *     sample:       if (state_change_from_sample(&states, worker, sample, &change)) keep it
 *     side_record:  if (state_change_from_side_record(worker, side, &change)) keep it
 *     commit:       thread_states_apply(&states, &change) for each
 *
 * A stretch is given only if both of its ends were seen, so a thread's stretches never overlap but
 * may leave gaps. Every stretch that is open when the kernel reports lost events is dropped. Where
 * a wake-up was not recorded, the wait for a CPU that follows it counts as blocked. */
#pragma once

#include "pipeline/workers/pipeline.h"

enum activity {
    ACTIVITY_UNKNOWN,
    ACTIVITY_RUNNING,
    ACTIVITY_RUNNABLE,
    ACTIVITY_BLOCKED,
};

struct stretch {
    struct thread_id thread; /* under the last name that it was seen with */
    enum activity activity;
    uint32_t cpu; /* NO_CPU unless it is running and the CPU was recorded */
    struct interval time;
};

/* Plain data, whose members are the state machine's business. */
struct state_change {
    uint64_t time;
    struct thread_id thread;
    int32_t tid;
    /* Tracepoints give the ids of the first pid namespace, and records those of the recorder's. */
    int32_t traced_tid, traced_other;
    uint32_t cpu;
    uint8_t kind;
    uint8_t next_activity;
};

struct followed_thread;
struct scheduler_event;

/* Set `on_stretch` and `context`, and leave the rest zeroed. */
struct thread_states {
    /* Each thread's stretches come in order; those of different threads by their ends. */
    void (*on_stretch)(void *context, const struct stretch *stretch);
    void *context;
    /* How often a thread left a CPU, and how many of those times it had not been seen to come. */
    uint64_t departures, unmatched_departures;

    VECTOR(struct scheduler_event) events;
    TABLE(struct followed_thread) threads;
    u64_table tids; /* by traced tid */
    bool in_namespace;
    uint64_t losses, latest;
};

/* Finds the scheduler's events, and says whether there is anything to make stretches from. Call it
 * before the pipeline runs, and for a pipe again in `window_done`. */
bool thread_states_bind(struct thread_states *states, const struct event_table *events);
void thread_states_deinit(struct thread_states *states);

/* These two are safe across threads. They return false for a record that says nothing of states. */
bool state_change_from_sample(const struct thread_states *states, struct worker *worker,
                              const struct sample *sample, struct state_change *change);
bool state_change_from_side_record(struct worker *worker, const struct side_record *side,
                                   struct state_change *change);

/* One at a time, in order. */
void thread_states_apply(struct thread_states *states, const struct state_change *change);
/* Ends the open stretches of threads that were followed without a gap, at `time` or at the last
 * change if that is later. */
void thread_states_finish(struct thread_states *states, uint64_t time);

/* Whether so many switches lacked their other half that the stretches understate the use of CPUs,
 * as when sched:sched_switch alone is recorded for some tasks. If so, adds a warning. */
bool thread_states_warn_of_gaps(const struct thread_states *states, struct warnings *warnings);

/* "running", "runnable", "blocked" or "unknown". */
const char *activity_name(enum activity activity);
