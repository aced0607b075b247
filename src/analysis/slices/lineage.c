#include "analysis/slices/lineage.h"

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    if (side->record.type != PERF_RECORD_FORK)
        return;
    struct birth birth = {(uint32_t)side->subject_tid, side->time, side->parent.pid};
    output_bytes(&worker->output, &birth, sizeof birth);
}

static struct error *commit(struct worker *worker)
{
    struct lineage *lineage = worker->context;
    const struct birth *births = (const struct birth *)worker->output.data;
    for (size_t i = 0; i < worker->output.size / sizeof *births; i++) {
        if (!table_find(&lineage->births, &births[i].key))
            *table_get(&lineage->births, &births[i].key) = births[i];
    }
    return NULL;
}

struct consumer lineage_consumer(struct lineage *lineage)
{
    return (struct consumer){
        .ordered = true, .context = lineage, .side_record = take_side_record, .commit = commit};
}

void lineage_deinit(struct lineage *lineage)
{
    table_deinit(&lineage->births);
}

static struct birth birth_of(const struct lineage *lineage, int32_t tid)
{
    const struct birth *birth = table_find(&lineage->births, &(uint64_t){(uint32_t)tid});
    return birth ? *birth : (struct birth){.key = (uint32_t)tid};
}

uint64_t lineage_start(const struct lineage *lineage, int32_t tid)
{
    return birth_of(lineage, tid).time;
}

static bool is_older(struct birth a, struct birth b)
{
    return a.time != b.time ? a.time < b.time : a.key < b.key;
}

int32_t lineage_parent(const struct lineage *lineage, const struct thread *thread,
                       const u64_table *among)
{
    struct birth child = birth_of(lineage, thread->tid);
    if (thread->tid != thread->pid)
        child.parent = thread->pid;
    while (child.parent > 0 && is_older(birth_of(lineage, child.parent), child)) {
        if (u64_table_find(among, (uint32_t)child.parent))
            return child.parent;
        child = birth_of(lineage, child.parent);
    }
    return 0;
}

const char *recording_command_line(const struct recording *recording, const struct thread *thread)
{
    return machine_command_line(
        machine_task(recording->machine, thread->pid, thread->pid, LATEST_MOMENT).space);
}
