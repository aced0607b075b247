/* The consumer that gives a recording's stretches to a view, as far as a filter lets them through,
 * and clipped to its times. */
#pragma once

#include "analysis/sched/scheduler.h"
#include "pipeline/workers/pipeline.h"

/* Set the first three, and leave the rest zeroed. It must not move. */
struct timeline {
    void (*on_stretch)(void *context, const struct stretch *stretch);
    void *context;
    const struct filter *filter; /* may be NULL */

    struct change_reader reader;
    struct scheduler scheduler;
    const interval_list *ranges;
};

struct consumer timeline_consumer(struct timeline *timeline);
void timeline_deinit(struct timeline *timeline);
