/* The records that a later file of a long recording has to repeat, so that it can be read alone:
 * the names, mappings and JIT names of the tasks that still live. A zeroed one is empty. */
#pragma once

#include "base/output.h"
#include "event/event_desc.h"

struct history_task {
    uint64_t key; /* the tid */
    int32_t pid, parent_tid;
    uint64_t exited; /* the time, or 0 */
    bool kept;
};

struct history {
    struct output records;
    TABLE(struct history_task) tasks;
    uint64_t latest;
};

/* Keeps the record if it is of such a kind. */
void history_add(struct history *history, const struct event_table *events, struct record record);
/* Drops what only exited tasks needed, and gives the rest. Valid until the next call. */
struct bytes history_recall(struct history *history, const struct event_table *events);
void history_deinit(struct history *history);
