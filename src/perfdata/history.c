#include "perfdata/history.h"

#include "event/side_record.h"
#include "perfdata/format.h"

/* Samples of a task may come a little after its exit record. */
#define EXIT_GRACE NS_PER_SECOND
#define LEAST_GROWTH ((size_t)1 << 20)

/* The latest of the records that say the same of one thing. */
struct latest_record {
    struct subject {
        uint32_t kind, task;
        uint64_t start, size;
    } key;
    uint64_t time;
    size_t position;
};
typedef TABLE(struct latest_record) latest_table;

static struct history_task *task_for(struct history *history, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    return table_get(&history->tasks, &key);
}

void history_add(struct history *history, const struct event_table *events, struct record record)
{
    struct side_record side;
    uint16_t kind = extension_of(record, false).kind;
    bool is_lasting = kind == EXTENSION_JIT_DATA || kind == EXTENSION_WARNING ||
                      kind == EXTENSION_COMMAND_LINE || kind == EXTENSION_NAMED_FRAME ||
                      kind == EXTENSION_STACK_FAULT;
    if (!is_lasting &&
        (!record_is_from_kernel(record.type) || !side_record_decode(&side, events, record)))
        return;
    if (record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_COMM ||
        record.type == PERF_RECORD_EXIT) {
        struct history_task *task = task_for(history, side.subject_tid);
        task->pid = side.subject_pid;
        if (record.type == PERF_RECORD_FORK) {
            task->parent_tid = side.parent.tid;
            task->born = side.time;
        }
        /* Rings are drained one by one, so an exit may come before the fork. */
        if (record.type == PERF_RECORD_EXIT || side.time > task->exited)
            task->exited = record.type == PERF_RECORD_EXIT ? side.time : 0;
    }
    history->latest = MAX(history->latest, is_lasting ? 0 : side.time);
    history->records.fd = -1;
    if (is_lasting || record.type == PERF_RECORD_FORK || record.type == PERF_RECORD_COMM ||
        record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2 ||
        record.type == PERF_RECORD_KSYMBOL || record.type == PERF_RECORD_CGROUP)
        output_bytes(&history->records, record.data, record.size);
    if (history->records.size > 2 * history->recalled_size + LEAST_GROWTH)
        history_recall(history, events);
}

static struct history_task *find_task(const struct history *history, int32_t tid)
{
    return table_find(&history->tasks, &(uint64_t){(uint32_t)tid});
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

static void note_inheritance(const struct history *history, const struct history_task *child)
{
    struct history_task *parent = find_task(history, child->parent_tid);
    if (!child->kept || !parent)
        return;
    parent->passed_on_name = MAX(parent->passed_on_name, child->born);
    struct history_task *leader = find_task(history, parent->pid);
    if (leader && parent->pid != child->pid)
        leader->passed_on_mappings = MAX(leader->passed_on_mappings, child->born);
}

static void choose_tasks(struct history *history)
{
    vector_for_each (task, &history->tasks) {
        task->kept = false;
        task->passed_on_name = task->passed_on_mappings = 0;
    }
    vector_for_each (task, &history->tasks) {
        if (!task->exited || task->exited + EXIT_GRACE > history->latest) {
            keep_line(history, (int32_t)task->key);
            keep_line(history, task->pid);
        }
    }
    vector_for_each (task, &history->tasks)
        note_inheritance(history, task);
}

/* What a record is about. */
struct topic {
    const struct history_task *task; /* NULL if it is about none that is known */
    struct subject subject;          /* of kind 0 if no later record can replace it */
    uint64_t time;
};

static struct topic topic_of(const struct history *history, const struct event_table *events,
                             struct record record)
{
    struct extension extension = extension_of(record, false);
    uint32_t number = cursor_u32(&extension.payload);
    if (extension.kind == EXTENSION_NAMED_FRAME || extension.kind == EXTENSION_STACK_FAULT)
        return (struct topic){
            .subject = {.kind = EXTENSION_RECORD, .start = number, .size = extension.kind}};
    struct side_record side;
    if (extension.kind || !side_record_decode(&side, events, record))
        return (struct topic){.task = extension.kind == EXTENSION_WARNING
                                          ? NULL
                                          : find_task(history, (int32_t)number)};
    if (record.type == PERF_RECORD_KSYMBOL)
        return (struct topic){.subject = {.kind = record.type, .start = side.symbol.address},
                              .time = side.time};
    bool is_mapping = record.type == PERF_RECORD_MMAP2;
    int32_t id = is_mapping ? side.subject_pid : side.subject_tid;
    struct topic topic = {.task = find_task(history, id), .time = side.time};
    if (topic.task && is_mapping && side.time >= topic.task->passed_on_mappings)
        topic.subject =
            (struct subject){record.type, (uint32_t)id, side.mmap.start, side.mmap.size};
    else if (topic.task && record.type == PERF_RECORD_COMM &&
             !(record.misc & PERF_RECORD_MISC_COMM_EXEC) && side.time >= topic.task->passed_on_name)
        topic.subject = (struct subject){.kind = record.type, .task = (uint32_t)id};
    return topic;
}

/* Samples from before a very recent record may still come, so that replaces nothing yet. */
static void find_latest(const struct history *history, const struct event_table *events,
                        latest_table *table)
{
    for (size_t at = 0; at < history->records.size;) {
        struct record record = record_at((const uint8_t *)history->records.data + at, false);
        struct topic topic = topic_of(history, events, record);
        if (topic.subject.kind && (!topic.time || topic.time + EXIT_GRACE < history->latest)) {
            struct latest_record *latest = table_get(table, &topic.subject);
            if (topic.time >= latest->time)
                *latest = (struct latest_record){topic.subject, topic.time, at};
        }
        at += record.size;
    }
}

static bool is_needed(struct topic topic, size_t position, const latest_table *table)
{
    const struct latest_record *latest = table_find(table, &topic.subject);
    return (!topic.task || topic.task->kept) &&
           (!latest || topic.time > latest->time || position == latest->position);
}

struct bytes history_recall(struct history *history, const struct event_table *events)
{
    choose_tasks(history);
    AUTO_TABLE latest_table latest = {0};
    find_latest(history, events, &latest);
    uint8_t *data = (uint8_t *)history->records.data;
    size_t kept = 0;
    for (size_t at = 0; at < history->records.size;) {
        struct record record = record_at(data + at, false);
        if (is_needed(topic_of(history, events, record), at, &latest)) {
            memmove(data + kept, record.data, record.size);
            kept += record.size;
        }
        at += record.size;
    }
    history->recalled_size = history->records.size = kept;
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
