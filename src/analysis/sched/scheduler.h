/* The one model of the scheduler: what each thread was doing over time. It is fed changes
 * (changes.h) in order, from the commit of an ordered consumer, and gives stretches. timeline.h is
 * such a consumer. One thread at a time.
 *
 * A stretch is given only if its start was seen, so a thread's stretches never overlap but may
 * leave gaps. Every stretch that is open when the kernel reports lost events is dropped. Where a
 * wake-up was not recorded, the wait for a CPU that follows it counts as blocked. */
#pragma once

#include "analysis/sched/changes.h"

struct stretch {
    struct thread_id thread; /* under the last name that it was seen with */
    enum activity state;
    enum activity next; /* unknown where the thread or the recording ends */
    struct interval time;
    uint32_t cpu; /* NO_CPU unless it is running and the CPU was recorded */
    /* Of a wait, or NULL; valid during the call. */
    const struct sched_site *stack; /* where the thread left its CPU */
    const struct sched_site *waker; /* who ended a blocked stretch, and so began the runnable one */
};

struct followed_thread;

/* Set the first part, and leave the rest zeroed. */
struct scheduler {
    /* Each thread's stretches come in order; those of different threads by their ends. */
    void (*on_stretch)(void *context, const struct stretch *stretch);
    void *context;
    /* Names a thread that was only ever woken or switched to. May be NULL. */
    const struct recording *recording;
    /* Threads that existed before the recording are taken to be blocked from this time until they
     * show otherwise; 0 for none. It needs a reader that `wants_every_sample`. */
    uint64_t attached;

    /* How often a thread left a CPU, and how many of those times it had not been seen to come. */
    uint64_t departures, unmatched_departures;
    TABLE(struct followed_thread) threads;
    u64_table tids; /* by traced tid */
    bool in_namespace;
    uint64_t losses, latest;
};

void scheduler_apply(struct scheduler *scheduler, const struct state_change *change);
/* What the thread does now. Unless that is unknown, it sets `*since`. */
enum activity scheduler_activity(const struct scheduler *scheduler, int32_t tid, uint64_t *since);
/* Ends the open stretches of threads that were followed without a gap, at `time` or at the last
 * change if that is later. */
void scheduler_finish(struct scheduler *scheduler, uint64_t time);
struct catalog_copier;
/* For catalog_forget. */
void scheduler_rescue(struct scheduler *scheduler, struct catalog_copier *copier);
void scheduler_deinit(struct scheduler *scheduler);

/* Whether so many switches lacked their other half that the stretches understate the use of CPUs,
 * as when sched:sched_switch alone is recorded for some tasks. If so, adds a warning. */
bool scheduler_warn_of_gaps(const struct scheduler *scheduler, struct warnings *warnings);

/* "running", "runnable", "blocked" or "unknown". */
const char *activity_name(enum activity activity);
