/* Counters give no records, so an event that counts nothing feeds a task log beside them. Where
 * that cannot be had cheaply, it does nothing. A zeroed one is idle. */
#pragma once

#include "capture/sample/rings.h"
#include "capture/target/task_log.h"

struct task_tracker {
    event_spec_list specs;
    struct event_set events;
    struct rings rings;
    struct event_table table;
    struct task_log log;
    bool is_open;
};

/* It must not move. */
void task_tracker_open(struct task_tracker *tracker, struct target *target,
                       const struct workload *workload, struct warnings *warnings);
/* Waits like engine_sleep, and takes in what has come. */
void task_tracker_wait(struct task_tracker *tracker, int wake_fd, uint64_t timeout_ns);
void task_tracker_finish(struct task_tracker *tracker);
void task_tracker_deinit(struct task_tracker *tracker);
