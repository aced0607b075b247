/* The records that a later file of a long recording has to repeat, so that it can be read alone:
 * the named frames, and the names, mappings and JIT names of the tasks that still live. A zeroed
 * one is empty. */
#pragma once

#include "base/output.h"
#include "event/event_desc.h"

struct history_task {
    uint64_t key; /* the tid */
    int32_t pid, parent_tid;
    uint64_t born, exited; /* times, or 0 */
    /* When it last made a task that is kept, and when its process last made such a process. */
    uint64_t passed_on_name, passed_on_mappings;
    bool kept;
};

struct history {
    struct output records;
    TABLE(struct history_task) tasks;
    uint64_t latest;
    size_t recalled_size;
};

/* Keeps the record if it is of such a kind. */
void history_add(struct history *history, const struct event_table *events, struct record record);
/* Drops what only exited tasks needed or later records replace, and gives the rest. Valid until the
 * next call. */
struct bytes history_recall(struct history *history, const struct event_table *events);
void history_deinit(struct history *history);
