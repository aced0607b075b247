#include "pipeline/scan/losses.h"

#include "base/search.h"

static int compare_reports(const void *left, const void *right)
{
    const struct loss_report *a = left, *b = right;
    return a->cpu != b->cpu ? COMPARE(a->cpu, b->cpu) : COMPARE(a->moment, b->moment);
}

static int compare_ends(const void *left, const void *right)
{
    return COMPARE(((const struct interval *)left)->until, ((const struct interval *)right)->until);
}

/* The ring's record at `moment` bounds the first loss that it reports after that. */
static void note_record(struct scan *scan, uint16_t cpu, uint64_t moment)
{
    struct loss_report record = {.moment = moment, .cpu = cpu}, *reports = scan->losses.items;
    size_t next = COUNT_LEADING(i, scan->losses.count, compare_reports(&reports[i], &record) <= 0);
    if (next < scan->losses.count && reports[next].cpu == cpu)
        reports[next].after = MAX(reports[next].after, moment);
}

void losses_update(struct losses *losses, struct scan *scan, uint64_t until)
{
    vector_sort(&scan->losses, compare_reports);
    vector_for_each (latest, &losses->latest_by_cpu)
        note_record(scan, (uint16_t)latest->key, latest->value);
    for (size_t i = 0; (scan->losses.count || until != UINT64_MAX) && i < scan->runs.count; i++) {
        const struct run *run = &scan->runs.items[i];
        note_record(scan, run->cpu, run->last);
        if (run->last < until)
            u64_table_get(&losses->latest_by_cpu, run->cpu)->value = run->last;
    }
    losses->times.count = 0;
    size_t kept = 0;
    vector_for_each (report, &scan->losses) {
        if (report->after)
            vector_push(&losses->times, (struct interval){report->after + 1, report->moment});
        if (report->moment >= until)
            scan->losses.items[kept++] = *report;
    }
    scan->losses.count = kept;
    vector_sort(&losses->times, compare_ends);
    for (size_t i = losses->times.count; i > 1; i--)
        losses->times.items[i - 2].from =
            MIN(losses->times.items[i - 2].from, losses->times.items[i - 1].from);
}

bool losses_cover(const struct losses *losses, uint64_t moment)
{
    size_t next = COUNT_LEADING(i, losses->times.count, losses->times.items[i].until <= moment);
    return next < losses->times.count && losses->times.items[next].from <= moment;
}

void losses_deinit(struct losses *losses)
{
    vector_deinit(&losses->times);
    table_deinit(&losses->latest_by_cpu);
}
