/* Turns what the scheduler's model finds into samples, so that each thread's add up to the time
 * that it lived. A wait becomes a sample of its length. For a wall-clock profile, a timer's sample
 * is weighed by the thread's running since the one before, and what no sample stands for gets a
 * frame that says why. It is fed records in time order. One thread at a time. */
#pragma once

#include "analysis/sched/scheduler.h"
#include "capture/sample/pause_log.h"
#include "session/wakers.h"

struct thread_account;

struct off_cpu_options {
    const struct recording *recording;
    const struct event_table *events; /* of the records to come */
    const struct event_desc *owner;   /* of the samples that it makes */
    /* Threads that already existed are taken to be blocked from then on, unless it is 0. */
    uint64_t attached;
    struct pause_log *pauses; /* what lies before the start or in a pause is left out */
    bool sees_last_switches;  /* which come after a thread's exit, and only to a CPU's events */
    struct output *samples;
};

struct off_cpu {
    struct off_cpu_options options;
    uint64_t runnable_time, sleeps, unseen_wakeups;
    unsigned named_frames; /* a bit for each own_frame; clear it when a new file may begin */

    uint64_t interval; /* between the owner's samples, if it is a timer; else 0 */
    uint64_t resumed;  /* UINT64_MAX in a pause */
    uint64_t lost;
    struct change_reader reader;
    struct scheduler scheduler;
    struct wakers wakers;
    TABLE(struct thread_account) accounts;
    u64_table exited; /* by tid, until that is used again */
};

/* It must not move. */
void off_cpu_init(struct off_cpu *off_cpu, const struct off_cpu_options *options);
/* These append the samples of the times that they end. Chains have been unwound. The first is true
 * if it has also appended the sample itself, with a new weight. */
bool off_cpu_take_sample(struct off_cpu *off_cpu, struct worker *worker,
                         const struct sample *sample);
void off_cpu_take_side_record(struct off_cpu *off_cpu, struct worker *worker,
                              const struct side_record *side);
/* Appends the part until `time` of each wait that goes on, so that a file can end there. */
void off_cpu_cut_waits(struct off_cpu *off_cpu, uint64_t time);
/* `lost` is the kernel's final count, which has the last losses that no record could tell of. */
void off_cpu_finish(struct off_cpu *off_cpu, uint64_t time, uint64_t lost);
void off_cpu_deinit(struct off_cpu *off_cpu);
