/* Stands in for CPU time that sampling cannot see, so that the shares of the rest are true. Each
 * new task starts a whole period from its first sample, so one that lives less than that gets none;
 * and a privileged program loses its events.
 *
 * The kernel's account says how much is missing. The tasks that have departed say whose it is, and
 * how much it can be at most, so that a late timer or a rough account invents nothing. It becomes
 * ordinary samples in the frame [unsampled]. One thread. */
#pragma once

#include "base/output.h"
#include "capture/target/task_log.h"

struct unsampled_command;

struct unsampled {
    const struct event_desc *event; /* the one that stands for CPU time; NULL if there is none */
    uint64_t interval;              /* of CPU time between its samples */
    bool only_privileged;           /* brief tasks are accounted for elsewhere */
    bool is_read_live;              /* by a reader that soon forgets the tasks that have ended */
    bool is_paused;
    double periods, squared_periods;
    double most; /* nanoseconds that the departed tasks can explain */
    uint64_t made, now;
    TABLE(struct unsampled_command) commands;
};

void unsampled_init(struct unsampled *unsampled, const struct event_table *events);

/* A sample of its event on any core type, which stands for `scale` of them. */
static inline void unsampled_note_sample(struct unsampled *unsampled,
                                         const struct event_desc *event, struct record record,
                                         double scale)
{
    double period =
        (double)(event->sample.period ? load_u64(record.data + event->sample.period, false)
                                      : event->usual_period);
    unsampled->periods += scale * period;
    unsampled->squared_periods += scale * period * period;
}

/* For a task_log, with the struct unsampled as its context. */
void unsampled_note_departure(void *context, const struct departed_task *task);
/* Appends the samples that are due, given the CPU time that the event could have sampled so far and
 * how many samples the kernel is known to have lost. */
void unsampled_make_up(struct unsampled *unsampled, uint64_t cpu_time, uint64_t lost, uint64_t now,
                       struct output *records);
void unsampled_deinit(struct unsampled *unsampled);
