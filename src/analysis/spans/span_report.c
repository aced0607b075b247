#include "analysis/spans/span_report.h"

#include "base/search.h"

const char *const span_order_names[] = {"total", "count", "avg",    "min",  "max", "p50",
                                        "p90",   "p99",   "errors", "name", NULL};

struct ordering {
    const struct profile_table *table;
    enum span_order order;
};

uint64_t span_figure(const struct statistics *durations, enum span_order order)
{
    switch (order) {
    case SPANS_BY_TOTAL:
        return durations->total;
    case SPANS_BY_COUNT:
        return durations->count;
    case SPANS_BY_AVERAGE:
        return durations->count ? durations->total / durations->count : 0;
    case SPANS_BY_MIN:
        return durations->min;
    case SPANS_BY_MAX:
        return durations->max;
    case SPANS_BY_P50:
        return statistics_percentile(durations, 50);
    case SPANS_BY_P90:
        return statistics_percentile(durations, 90);
    case SPANS_BY_P99:
        return statistics_percentile(durations, 99);
    case SPANS_BY_ERRORS:
        return durations->errors;
    case SPANS_BY_NAME:
        break;
    }
    return 0;
}

static int compare_entries(const void *left, const void *right, void *context)
{
    const struct ordering *ordering = context;
    const struct entry *a = left, *b = right;
    uint64_t first = span_figure(a->durations, ordering->order),
             second = span_figure(b->durations, ordering->order);
    return first != second ? COMPARE(second, first) : entry_compare_labels(ordering->table, a, b);
}

static void build(struct profile_table *table, const struct span_report *report, uint32_t event,
                  const struct query *query, enum span_order order)
{
    profile_table_build(table, report->spans->profile, event, &report->frames, query);
    vector_sort_with(&table->entries, compare_entries, (&(struct ordering){table, order}));
}

void span_report_init(struct span_report *report, const struct spans *spans,
                      const struct query *query, unsigned detail, enum span_order order)
{
    size_t stages = spans->choice->stages.count;
    *report = (struct span_report){spans, .stage_count = stages ? stages + 1 : 0};
    frame_table_init(&report->frames, spans->profile->catalog, detail);
    /* Each span is in one group, so that every entry has durations. */
    struct query own = *query;
    own.children = false;
    build(&report->whole, report, spans->event, &own, order);
    for (size_t i = 0; i < report->stage_count; i++)
        build(&report->stages[i], report, spans->stage_events[i], &own, SPANS_BY_NAME);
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
