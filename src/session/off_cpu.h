/* Turns the waits that the scheduler's model finds into samples of the time off the CPU. It is fed
 * records in time order. One thread at a time. */
#pragma once

#include "analysis/sched/scheduler.h"

struct resting_place;

struct off_cpu {
    /* The event that the samples belong to, as the file has it, and one of its ids. */
    struct perf_event_attr attr;
    uint64_t id;
    struct output *samples;
    uint64_t runnable_time, sleeps, unseen_wakeups;

    struct change_reader reader;
    struct scheduler scheduler;
    TABLE(struct resting_place) places;
};

/* `events` are those of the records to come, `owner` among them. Threads that already existed are
 * taken to be blocked from `attached` on, unless that is 0. It must not move. */
void off_cpu_init(struct off_cpu *off_cpu, const struct recording *recording,
                  const struct event_table *events, const struct event_desc *owner,
                  uint64_t attached, struct output *samples);
/* These append the samples of the waits that they end. A switch's chain has been unwound. */
void off_cpu_take_sample(struct off_cpu *off_cpu, struct worker *worker,
                         const struct sample *sample);
void off_cpu_take_side_record(struct off_cpu *off_cpu, struct worker *worker,
                              const struct side_record *side);
void off_cpu_finish(struct off_cpu *off_cpu, uint64_t time);
void off_cpu_deinit(struct off_cpu *off_cpu);
