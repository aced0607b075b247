#include "analysis/diff/diff.h"

#include <math.h>

#include "analysis/profile/event_choice.h"

/* A count of samples is a Poisson variable, and each of them brings the mean period. */
static double variance(const struct profile_table *table, struct amount amount)
{
    bool is_exact = table->event.is_spans || table->whole.weight == table->whole.count;
    double weight = (double)amount.weight;
    return is_exact || !amount.count ? 0 : weight * weight / (double)amount.count;
}

static void judge(const struct diff_table *table, struct diff_row *row)
{
    double old = (double)row->old.weight, new = (double)row->new.weight;
    row->old_percent = percent_of(row->old.weight, table->old.whole.weight);
    row->new_percent = percent_of(row->new.weight, table->new.whole.weight);
    row->change = new - old;
    row->ratio = row->old.weight ? new / old : row->new.weight ? INFINITY : 1;
    row->margin = NOISE_STANDARD_ERRORS *
                  sqrt(variance(&table->old, row->old) + variance(&table->new, row->new));
    row->is_noise = row->margin > 0 && fabs(row->change) <= row->margin;
}

static struct diff_row *row_for(struct diff_table *table, struct interner *seen,
                                const struct label *labels)
{
    size_t size = table->new.query.keys.count * sizeof *labels;
    uint32_t index = interner_add(seen, labels, size);
    if (index == table->rows.count)
        vector_push(&table->rows, (struct diff_row){arena_copy(&table->new.arena, labels, size)});
    return &table->rows.items[index];
}

static void pair_entries(struct diff_table *table, const struct renamings *renamings)
{
    const struct sort_keys *keys = &table->new.query.keys;
    CLEANUP(interner_deinit) struct interner seen = {0};
    vector_for_each (entry, &table->old.entries) {
        struct label labels[MOST_SORT_KEYS];
        for (size_t i = 0; i < keys->count; i++) {
            labels[i] = entry->labels[i];
            if (!strcmp(keys->keys[i].json_name, "comm"))
                labels[i].text = renamed_comm(renamings, labels[i].text);
        }
        struct diff_row *row = row_for(table, &seen, labels);
        row->old_entry = row->old_entry ? row->old_entry : entry;
        amount_add(&row->old, entry->total);
    }
    vector_for_each (entry, &table->new.entries) {
        struct diff_row *row = row_for(table, &seen, entry->labels);
        row->new_entry = entry;
        row->new = entry->total;
    }
}

struct sorting {
    const struct profile_table *table;
    enum diff_order order;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorting *sorting = context;
    const struct diff_row *a = left, *b = right;
    int order = sorting->order == DIFF_BY_RATIO    ? COMPARE(b->ratio, a->ratio)
                : sorting->order == DIFF_BY_GROWTH ? COMPARE(b->change, a->change)
                                                   : 0;
    order = order ? order : COMPARE(fabs(b->change), fabs(a->change));
    order = order ? order : COMPARE(b->new.weight, a->new.weight);
    return order ? order
                 : entry_compare_labels(sorting->table, &(struct entry){.labels = a->labels},
                                        &(struct entry){.labels = b->labels});
}

static void fill_rows(struct diff_table *table, const struct renamings *renamings,
                      const struct diff_options *options)
{
    table->total = (struct diff_row){.old = table->old.shown, .new = table->new.shown};
    judge(table, &table->total);
    pair_entries(table, renamings);
    size_t kept = 0;
    vector_for_each (row, &table->rows) {
        judge(table, row);
        if (MAX(row->old_percent, row->new_percent) >= options->least_percent &&
            (row->old_entry || !options->old_only))
            table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
    struct sorting sorting = {&table->new, options->order};
    vector_sort_with(&table->rows, compare_rows, &sorting);
}

struct side {
    const struct profile *profile;
    rows_by_event rows;
};

static void side_deinit(struct side *side)
{
    rows_by_event_deinit(&side->rows);
}

static void build_side(struct profile_table *table, const struct side *side, int event,
                       const struct frame_table *frames, struct query query)
{
    query.rows = &side->rows.items[event];
    profile_table_build(table, side->profile, (uint32_t)event, frames, &query);
}

static void add_table(struct diff *diff, const struct side *old, int old_event,
                      const struct side *new, int new_event, const struct diff_options *options)
{
    struct diff_table *table = NEW(struct diff_table);
    vector_push(&diff->tables, table);
    build_side(&table->old, old, old_event, &diff->frames, options->query);
    build_side(&table->new, new, new_event, &diff->frames, options->query);
    fill_rows(table, &diff->renamings, options);
    if (strcmp(table->old.event.name, table->new.event.name) != 0)
        warnings_add(new->profile->catalog->warnings, "modifiers",
                     "%s is compared with %s, which may count other code; record both alike",
                     table->old.event.name, table->new.event.name);
}

static void warn_of_lone_event(const struct profile *profile, int event, const char *side)
{
    warnings_add(profile->catalog->warnings, "lone_event",
                 "only the %s recording has samples of %s, so that event is not compared", side,
                 profile->events.items[event].name);
}

struct error *diff_build(struct diff *diff, const struct profile *old, const struct profile *new,
                         const struct diff_options *options)
{
    AUTO_VECTOR int_list old_events = {0}, new_events = {0};
    TRY(profile_list_events(new, options->event, &new_events));
    if (!options->event)
        TRY(profile_list_events(old, NULL, &old_events));
    frame_table_init(&diff->frames, new->catalog, options->detail);
    frames_match(&diff->frames, old, new, sort_keys_have(&options->query.keys, "dso"),
                 &diff->renamings);
    CLEANUP(side_deinit) struct side old_side = {old, rows_by_event_list(old)};
    CLEANUP(side_deinit) struct side new_side = {new, rows_by_event_list(new)};
    AUTO_FREE int *counterparts = profile_find_counterparts(old, new);
    AUTO_FREE bool *compared = xcalloc(old->events.count, sizeof *compared);
    vector_for_each (event, &new_events) {
        int counterpart = counterparts[*event];
        if (counterpart < 0) {
            warn_of_lone_event(new, *event, "new");
            continue;
        }
        add_table(diff, &old_side, counterpart, &new_side, *event, options);
        compared[counterpart] = true;
    }
    vector_for_each (event, &old_events) {
        if (!compared[*event])
            warn_of_lone_event(old, *event, "old");
    }
    if (!diff->tables.count)
        return error_create("no event has samples in both recordings; record both with the same "
                            "-e, or widen --time and --cpu");
    return NULL;
}

void diff_deinit(struct diff *diff)
{
    vector_for_each (table, &diff->tables) {
        profile_table_deinit(&(*table)->old);
        profile_table_deinit(&(*table)->new);
        vector_deinit(&(*table)->rows);
        free(*table);
    }
    vector_deinit(&diff->tables);
    vector_deinit(&diff->renamings);
    frame_table_deinit(&diff->frames);
}
