#include "analysis/spans/span_report.h"

#include "base/search.h"

struct ordering {
    const struct profile_table *table;
    enum figure order;
};

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct entry *a = left, *b = right;
    uint64_t first = figure_value(a->durations, ordering->order),
             second = figure_value(b->durations, ordering->order);
    return first != second ? COMPARE(second, first) : entry_compare_labels(ordering->table, a, b);
}

static void build(struct profile_table *table, const struct span_report *report, uint32_t event,
                  const struct query *query, enum figure order)
{
    profile_table_build(table, report->spans->profile, event, &report->frames, query);
    vector_sort_with(&table->entries, compare_entries, (&(struct ordering){table, order}));
}

void span_report_init(struct span_report *report, const struct spans *spans,
                      const struct query *query, unsigned detail, enum figure order)
{
    size_t stages = spans->choice->stages.count;
    *report = (struct span_report){spans, .stage_count = stages ? stages + 1 : 0};
    frame_table_init(&report->frames, spans->profile->catalog, detail);
    /* Each span is in one group, so that every entry has durations. */
    struct query own = *query;
    own.children = false;
    build(&report->whole, report, spans->event, &own, order);
    for (size_t i = 0; i < report->stage_count; i++)
        build(&report->stages[i], report, spans->stage_events[i], &own, FIGURE_NAME);
}

void span_report_deinit(struct span_report *report)
{
    profile_table_deinit(&report->whole);
    for (size_t i = 0; i < report->stage_count; i++)
        profile_table_deinit(&report->stages[i]);
    frame_table_deinit(&report->frames);
}

const struct statistics *span_report_stage(const struct span_report *report,
                                           const struct entry *entry, size_t stage)
{
    const struct profile_table *table = &report->stages[stage];
    const struct entry *entries = table->entries.items;
    size_t place =
        COUNT_LEADING(i, table->entries.count, entry_compare_labels(table, &entries[i], entry) < 0);
    if (place == table->entries.count || entry_compare_labels(table, &entries[place], entry))
        return NULL;
    return entries[place].durations;
}
