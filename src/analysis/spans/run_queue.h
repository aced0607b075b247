/* The waits for a CPU that the scheduler's model finds, as the begins and ends of spans. Each has
 * its waker's stack and fields; after a preemption, the thread's own. One thread at a time. */
#pragma once

#include "analysis/sched/scheduler.h"
#include "analysis/spans/span_rule.h"

/* Set the first part, and call run_queue_begin. It must not move. */
struct run_queue {
    /* `end` is NULL for a wait that outlasts the recording, and `begin` where a thread came to run
     * without a wake-up that was seen. */
    void (*on_wait)(void *context, struct span_mark *begin, const struct mark *end);
    void *context;
    const struct filter *filter; /* may be NULL */
    const interval_list *ranges; /* its times; set it before changes are applied */

    struct change_reader reader;
    struct scheduler scheduler;
    struct stack_filter *stacks;
    u64_table names; /* by thread */
};

void run_queue_begin(struct run_queue *queue, const struct recording *recording);
void run_queue_rescue(struct run_queue *queue, struct catalog_copier *copier);
void run_queue_deinit(struct run_queue *queue);
