#include "perfdata/history.h"

#include "event/side_record.h"
#include "perfdata/format.h"

/* Samples of a task may come a little after its exit record. */
#define EXIT_GRACE NS_PER_SECOND

static struct history_task *task_for(struct history *history, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    return table_get(&history->tasks, &key);
}

void history_add(struct history *history, const struct event_table *events, struct record record)
{
    struct side_record side;
    uint16_t kind = extension_of(record, false).kind;
    bool is_lasting =
        kind == EXTENSION_JIT_DATA || kind == EXTENSION_WARNING || kind == EXTENSION_COMMAND_LINE;
    if (!is_lasting &&
        (!record_is_from_kernel(record.type) || !side_record_decode(&side, events, record)))
        return;
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_COMM ||
        record.type == PERF_RECORD_EXIT) {
        struct history_task *task = task_for(history, side.subject_tid);
        task->pid = side.subject_pid;
        if (record.type == PERF_RECORD_FORK)
            task->parent_tid = side.parent.tid;
        /* Rings are drained one by one, so an exit may come before the fork. */
        if (record.type == PERF_RECORD_EXIT || side.time > task->exited)
            task->exited = record.type == PERF_RECORD_EXIT ? side.time : 0;
        history->latest = MAX(history->latest, side.time);
    }
    history->records.fd = -1;
    if (is_lasting || record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_COMM ||
        record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2 ||
        record.type == PERF_RECORD_KSYMBOL || record.type == PERF_RECORD_CGROUP)
        output_bytes(&history->records, record.data, record.size);
}

/* A task inherits its name and mappings, so its ancestors stay with it. */
static void keep_line(struct history *history, int32_t tid)
{
    for (;;) {
        uint64_t key = (uint32_t)tid;
        struct history_task *task = table_find(&history->tasks, &key);
        if (!task || task->kept)
            return;
        task->kept = true;
        key = (uint32_t)task->pid;
        const struct history_task *leader = table_find(&history->tasks, &key);
        tid = task->parent_tid || !leader ? task->parent_tid : task->pid;
    }
}

static bool is_needed(const struct history *history, const struct event_table *events,
                      struct record record)
{
    struct side_record side;
    struct extension extension = extension_of(record, false);
    uint64_t key = cursor_u32(&extension.payload);
    if (!extension.kind && side_record_decode(&side, events, record))
        key = (uint32_t)(record.type == PERF_RECORD_MMAP2 ? side.subject_pid : side.subject_tid);
    const struct history_task *task = table_find(&history->tasks, &key);
    return !task || task->kept;
}

struct bytes history_recall(struct history *history, const struct event_table *events)
{
    vector_for_each (task, &history->tasks)
        task->kept = false;
    vector_for_each (task, &history->tasks) {
        if (!task->exited || task->exited + EXIT_GRACE > history->latest) {
            keep_line(history, (int32_t)task->key);
            keep_line(history, task->pid);
        }
    }
    uint8_t *data = (uint8_t *)history->records.data;
    size_t kept = 0;
    for (size_t at = 0; at < history->records.size;) {
        struct record record = record_at(data + at, false);
        at += record.size;
        if (is_needed(history, events, record)) {
            memmove(data + kept, record.data, record.size);
            kept += record.size;
        }
    }
    history->records.size = kept;
    for (size_t i = history->tasks.count; i--;) {
        struct history_task task = history->tasks.items[i];
        if (!task.kept)
            table_remove(&history->tasks, &task.key);
    }
    return (struct bytes){data, kept};
}

void history_deinit(struct history *history)
{
    output_deinit(&history->records);
    table_deinit(&history->tasks);
}
