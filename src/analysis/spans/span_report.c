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

struct row_choice {
    const struct holders *holders;
    bool idle;
};

static bool is_chosen(void *context, const struct profile_row *row)
{
    const struct row_choice *choice = context;
    return holders_is_idle(choice->holders, row->key.name) == choice->idle;
}

static void build(struct profile_table *table, const struct span_report *report,
                  const profile_rows *rows, uint32_t event, const struct query *query)
{
    struct profile with_rows = *report->spans->profile;
    with_rows.rows = *rows;
    profile_table_build(table, &with_rows, event, &report->frames, query);
    /* Shares are of the table's own section. */
    table->whole = table->shown;
}

static void sort(struct profile_table *table, enum figure order)
{
    vector_sort_with(&table->entries, compare_entries, (&(struct ordering){table, order}));
}

static int compare_labels(const void *left, const void *right, void *table)
{
    return entry_compare_labels(table, *(const struct entry *const *)left,
                                *(const struct entry *const *)right);
}

static entry_index index_by_label(struct profile_table *table)
{
    entry_index index = {0};
    vector_for_each (entry, &table->entries)
        vector_push(&index, entry);
    vector_sort_with(&index, compare_labels, table);
    return index;
}

static bool looks_at_stacks(const struct sort_keys *keys)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (keys->keys[i].per_frame || keys->keys[i].needs_chains)
            return true;
    }
    return false;
}

static void section_init(struct span_section *section, const struct span_report *report,
                         struct query query, bool idle, enum figure order)
{
    const struct spans *spans = report->spans;
    query.accepts = is_chosen;
    query.context = &(struct row_choice){&spans->holders, idle};
    build(&section->finished, report, &spans->profile->rows, spans->event, &query);
    build(&section->open, report, &spans->open.rows, spans->event, &query);
    build(&section->holders, report,
          looks_at_stacks(&query.keys) ? &(profile_rows){0} : &spans->holders.rows, spans->event,
          &query);
    section->holders.whole = section->finished.whole;
    sort(&section->finished, order);
    sort(&section->open, order);
    section->finished_by_label = index_by_label(&section->finished);
    section->open_by_label = index_by_label(&section->open);
    section->holders_by_label = index_by_label(&section->holders);
}

static void section_deinit(struct span_section *section)
{
    profile_table_deinit(&section->finished);
    profile_table_deinit(&section->open);
    profile_table_deinit(&section->holders);
    vector_deinit(&section->finished_by_label);
    vector_deinit(&section->open_by_label);
    vector_deinit(&section->holders_by_label);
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
    section_init(&report->main, report, own, false, order);
    section_init(&report->idle, report, own, true, order);
    for (size_t i = 0; i < report->stage_count; i++) {
        build(&report->stages[i], report, &spans->profile->rows, spans->stage_events[i], &own);
        sort(&report->stages[i], FIGURE_NAME);
    }
}

void span_report_deinit(struct span_report *report)
{
    section_deinit(&report->main);
    section_deinit(&report->idle);
    for (size_t i = 0; i < report->stage_count; i++)
        profile_table_deinit(&report->stages[i]);
    frame_table_deinit(&report->frames);
}

static const struct entry *find(const struct profile_table *table, const entry_index *index,
                                const struct entry *like)
{
    size_t place =
        COUNT_LEADING(i, index->count, entry_compare_labels(table, index->items[i], like) < 0);
    return place < index->count && !entry_compare_labels(table, index->items[place], like)
               ? index->items[place]
               : NULL;
}

struct span_group span_section_group(const struct span_section *section, const struct entry *entry)
{
    return (struct span_group){
        .finished = find(&section->finished, &section->finished_by_label, entry),
        .open = find(&section->open, &section->open_by_label, entry),
        .holders = find(&section->holders, &section->holders_by_label, entry)};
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
