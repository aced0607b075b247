#include "analysis/spans/open_spans.h"

#include "pipeline/stacks/catalog_copy.h"

void open_spans_deinit(struct open_spans *open)
{
    vector_for_each (row, &open->rows) {
        statistics_deinit(row->durations);
        free(row->durations);
    }
    table_deinit(&open->rows);
    table_deinit(&open->interrupted);
    table_deinit(&open->exits);
}

void open_spans_add(struct open_spans *open, struct profile_key key, uint64_t age)
{
    struct profile_row *row = table_get(&open->rows, &key);
    row->durations = row->durations ?: NEW(struct statistics);
    row->count++;
    row->weight += age;
    statistics_add(row->durations, age, false);
    statistics_add_bucket(row->durations, histogram_bucket(age), 1);
}

bool open_spans_may_end(const struct open_spans *open, const struct span_mark *begin,
                        const struct recording *recording)
{
    if (!begin->mark.incarnation)
        return true;
    const struct thread *thread = catalog_thread(recording->catalog, begin->thread);
    const struct u64_entry *exit = u64_table_find(&open->exits, (uint32_t)thread->tid);
    return !(exit && exit->value >= begin->mark.time) &&
           machine_task(recording->machine, thread->pid, thread->tid, LATEST_MOMENT).incarnation ==
               begin->mark.incarnation;
}

void open_spans_rescue(struct open_spans *open, const struct machine *machine,
                       struct catalog_copier *copier)
{
    vector_for_each (wait, &open->interrupted) {
        wait->begin.thread = catalog_copy_thread(copier, wait->begin.thread);
        wait->begin.stack = catalog_copy_stack(copier, wait->begin.stack);
    }
    for (size_t i = open->exits.count; i--;) {
        uint64_t tid = open->exits.items[i].key;
        if (!machine_task(machine, -1, (int32_t)tid, LATEST_MOMENT).incarnation)
            table_remove(&open->exits, &tid);
    }
}
