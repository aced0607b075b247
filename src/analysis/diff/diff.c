#include "analysis/diff/diff.h"

#include <math.h>

#include "analysis/profile/event_choice.h"
#include "base/file.h"

/* A scheduler's tick, by which chance makes any wait longer, also one among many short ones. */
#define WAIT_RESOLUTION (4.0 * NS_PER_MS)

/* How one side's samples were taken. */
struct sampled {
    const struct profile_table *table;
    double resolution;
    bool is_assumed; /* to be sampled, although each weighs 1 */
};

/* A count of samples is a Poisson variable, and each of them brings the mean period. */
static double variance(struct sampled side, struct amount amount)
{
    const struct profile_table *table = side.table;
    bool is_exact = table->event.is_spans || table->whole.weight == table->whole.count;
    if ((is_exact && !side.is_assumed) || !amount.count)
        return 0;
    double period = fmin((double)amount.weight / (double)amount.count, side.resolution);
    return (double)amount.count * period * period;
}

/* The samples of one entry are more alike than those of a whole table. */
static double variance_of(struct sampled side, const struct diff_row *row, struct amount amount)
{
    if (row->labels || !side.table->shown.weight)
        return variance(side, amount);
    double sum = 0, scale = (double)amount.weight / (double)side.table->shown.weight;
    vector_for_each (entry, &side.table->entries)
        sum += variance(side, entry->self);
    return fmax(sum * scale * scale, variance(side, amount));
}

static double sampling_error(const struct diff_table *table, const struct diff_row *row)
{
    struct sampled old = {&table->old, table->old_resolution, table->assumes_rates};
    struct sampled new = {&table->new, table->new_resolution, table->assumes_rates};
    bool has_waits = isfinite(fmin(old.resolution, new.resolution));
    return sqrt(variance_of(old, row, row->old) + variance_of(new, row, row->new) +
                (has_waits ? WAIT_RESOLUTION * WAIT_RESOLUTION : 0));
}

static void judge(const struct diff *diff, const struct diff_table *table, struct diff_row *row)
{
    row->old_percent = percent_of(row->old.weight, table->old.whole.weight);
    row->new_percent = percent_of(row->new.weight, table->new.whole.weight);
    if (diff->noise.old_runs != diff->noise.new_runs)
        row->old.weight =
            (uint64_t)fmin(round((double)row->old.weight * (double)diff->noise.new_runs /
                                 (double)diff->noise.old_runs),
                           0x1p63);
    double old = (double)row->old.weight, new = (double)row->new.weight;
    row->change = new - old;
    row->ratio = row->old.weight ? new / old : row->new.weight ? INFINITY : 1;
    row->margin = noise_margin(
        &diff->noise,
        (struct noise_row){.old = row->old_spread,
                           .new = row->new_spread,
                           .steps = row->steps,
                           .sampling_error = sampling_error(table, row),
                           .share =
                               row->labels ? fmax(row->old_percent, row->new_percent) / 100 : 1});
    row->is_noise = row->margin > 0 && fabs(row->change) <= row->margin;
}

struct side {
    const struct profile *profile;
    const struct runs *runs;
    bool is_old;
    rows_by_event rows;
    int event; /* of the table that is being built */
};

static void side_deinit(struct side *side)
{
    rows_by_event_deinit(&side->rows);
}

/* Finds the row for an entry of either side. */
struct row_finder {
    struct diff_table *table;
    const struct renamings *renamings;
    struct interner seen;
};

static struct diff_row *row_for(struct row_finder *finder, const struct entry *entry, bool is_old)
{
    struct diff_table *table = finder->table;
    const struct sort_keys *keys = &table->new.query.keys;
    struct label labels[MOST_SORT_KEYS];
    for (size_t i = 0; i < keys->count; i++) {
        labels[i] = entry->labels[i];
        if (is_old && !strcmp(keys->keys[i].json_name, "comm"))
            labels[i].text = renamed_comm(finder->renamings, labels[i].text);
    }
    size_t size = keys->count * sizeof *labels;
    uint32_t index = interner_add(&finder->seen, labels, size);
    if (index == table->rows.count)
        vector_push(&table->rows, (struct diff_row){arena_copy(&table->new.arena, labels, size)});
    return &table->rows.items[index];
}

static void pair_entries(struct row_finder *finder)
{
    vector_for_each (entry, &finder->table->old.entries) {
        struct diff_row *row = row_for(finder, entry, true);
        row->old_entry = row->old_entry ? row->old_entry : entry;
        amount_add(&row->old, entry->total);
    }
    vector_for_each (entry, &finder->table->new.entries) {
        struct diff_row *row = row_for(finder, entry, false);
        row->new_entry = entry;
        row->new = entry->total;
    }
}

/* Among a run's weights, the key of the total. The others are indexes of rows. */
#define TOTAL_ROW UINT64_MAX

static struct diff_row *row_at(struct diff_table *table, uint64_t key)
{
    return key == TOTAL_ROW ? &table->total : &table->rows.items[key];
}

/* Several entries may share a row, after a renaming. */
static u64_table weigh_run(struct row_finder *finder, const struct side *side,
                           const row_index_list *rows)
{
    struct diff_table *table = finder->table;
    struct query query = table->new.query;
    query.rows = rows;
    CLEANUP(profile_table_deinit) struct profile_table run;
    profile_table_build(&run, side->profile, (uint32_t)side->event, table->new.frames, &query);
    u64_table weights = {0};
    u64_table_get(&weights, TOTAL_ROW)->value = run.shown.weight;
    vector_for_each (entry, &run.entries) {
        const struct diff_row *row = row_for(finder, entry, side->is_old);
        u64_table_get(&weights, (uint64_t)(row - table->rows.items))->value += entry->total.weight;
    }
    return weights;
}

static rows_by_event rows_by_run(const struct side *side)
{
    rows_by_event lists = {0};
    vector_extend(&lists, side->runs->count);
    vector_for_each (index, &side->rows.items[side->event]) {
        size_t run = runs_index_of(side->runs, &side->profile->rows.items[*index]);
        vector_push(&lists.items[run], *index);
    }
    return lists;
}

static void add_step(struct diff_table *table, const u64_table *old, const u64_table *new)
{
    vector_for_each (weight, new) {
        const struct u64_entry *before = u64_table_find(old, weight->key);
        spread_add(&row_at(table, weight->key)->steps,
                   (double)weight->value - (double)(before ? before->value : 0));
    }
    vector_for_each (weight, old) {
        if (!u64_table_find(new, weight->key))
            spread_add(&row_at(table, weight->key)->steps, -(double)weight->value);
    }
}

static void add_runs(const struct diff *diff, struct row_finder *finder, const struct side *old,
                     const struct side *new)
{
    CLEANUP(rows_by_event_deinit) rows_by_event of_old = rows_by_run(old);
    CLEANUP(rows_by_event_deinit) rows_by_event of_new = rows_by_run(new);
    AUTO_TABLE u64_table latest_old = {0};
    AUTO_TABLE u64_table latest_new = {0};
    vector_for_each (turn, &diff->turns) {
        u64_table *weights = turn->is_old ? &latest_old : &latest_new;
        table_deinit(weights);
        *weights = turn->is_old ? weigh_run(finder, old, &of_old.items[turn->run])
                                : weigh_run(finder, new, &of_new.items[turn->run]);
        vector_for_each (weight, weights) {
            struct diff_row *row = row_at(finder->table, weight->key);
            spread_add(turn->is_old ? &row->old_spread : &row->new_spread, (double)weight->value);
        }
        if (diff->noise.in_turns && turn != diff->turns.items)
            add_step(finder->table, &latest_old, &latest_new);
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

static void fill_rows(const struct diff *diff, struct diff_table *table, const struct side *old,
                      const struct side *new, const struct diff_options *options)
{
    table->total = (struct diff_row){.old = table->old.shown, .new = table->new.shown};
    struct row_finder finder = {.table = table, .renamings = &diff->renamings};
    pair_entries(&finder);
    if (noise_model_has_spread(&diff->noise))
        add_runs(diff, &finder, old, new);
    interner_deinit(&finder.seen);
    judge(diff, table, &table->total);
    size_t kept = 0;
    vector_for_each (row, &table->rows) {
        judge(diff, table, row);
        if (MAX(row->old_percent, row->new_percent) >= options->least_percent &&
            (row->old_entry || !options->old_only))
            table->rows.items[kept++] = *row;
    }
    table->rows.count = kept;
    struct sorting sorting = {&table->new, options->order};
    vector_sort_with(&table->rows, compare_rows, &sorting);
}

static void build_side(struct profile_table *table, const struct side *side,
                       const struct diff *diff, struct query query)
{
    query.filter = &diff->filter;
    query.rows = &side->rows.items[side->event];
    profile_table_build(table, side->profile, (uint32_t)side->event, &diff->frames, &query);
}

/* A wait is measured, not sampled, so a long one is not uncertain by its whole length. */
static double resolution_of(const struct side *side)
{
    const struct profile *profile = side->profile;
    if (!profile->events.items[side->event].weighs_time)
        return INFINITY;
    struct amount running = {0};
    bool has_waits = false;
    vector_for_each (index, &side->rows.items[side->event]) {
        const struct profile_row *row = &profile->rows.items[*index];
        struct location_id own = catalog_stack(profile->catalog, row->key.stack).own;
        if (location_is_wait(catalog_location(profile->catalog, own)))
            has_waits = true;
        else
            amount_add(&running, (struct amount){row->count, row->weight});
    }
    double period = (double)running.weight / (double)MAX(running.count, 1);
    return has_waits ? fmax(period, WAIT_RESOLUTION) : INFINITY;
}

static struct error *add_table(struct diff *diff, const struct side *old, const struct side *new,
                               const struct diff_options *options)
{
    struct diff_table *table = NEW(struct diff_table);
    vector_push(&diff->tables, table);
    build_side(&table->old, old, diff, options->query);
    build_side(&table->new, new, diff, options->query);
    TRY(runs_check_rates(old->runs, table->old.event.name, new->runs, table->new.event.name,
                         &table->assumes_rates));
    table->old_resolution = resolution_of(old);
    table->new_resolution = resolution_of(new);
    fill_rows(diff, table, old, new, options);
    if (!event_names_agree(table->old.event.name, table->new.event.name))
        warnings_add(new->profile->catalog->warnings, "modifiers",
                     "%s is compared with %s, which may count other code; record both alike",
                     table->old.event.name, table->new.event.name);
    return NULL;
}

static void warn_of_lone_event(const struct profile *profile, int event, const char *side)
{
    warnings_add(profile->catalog->warnings, "lone_event",
                 "only the %s recording has samples of %s, so that event is not compared", side,
                 profile->events.items[event].name);
}

static string_list with_other_names(const string_list *names, const struct renamings *renamings,
                                    bool of_comms)
{
    string_list all = {0};
    vector_for_each (name, names) {
        const char *base = of_comms ? *name : path_base_name(*name);
        string_list_add(&all, *name);
        vector_for_each (renaming, renamings) {
            const char *old = of_comms ? renaming->old_comm : renaming->old_object;
            const char *new = of_comms ? renaming->new_comm : renaming->new_object;
            if (!strcmp(base, old) || !strcmp(base, new))
                string_list_add(&all, strcmp(base, old) ? old : new);
        }
    }
    return all;
}

static void widen_filter(struct diff *diff, const struct filter *filter)
{
    if (!filter)
        return;
    diff->filter = *filter;
    diff->filter.objects = with_other_names(&filter->objects, &diff->renamings, false);
    diff->filter.comms = with_other_names(&filter->comms, &diff->renamings, true);
}

/* A tracepoint may cease to be hit. A clock without samples means that nothing ran, and so may an
 * empty recording that does not say how its command ended. */
static void add_vanished_events(const struct side *old, const struct side *new,
                                const int *counterparts, const char *typed, int_list *events)
{
    if (new->runs->unverified && !new->profile->rows.count)
        return;
    for (int i = 0; i < (int)new->profile->events.count; i++) {
        const struct profile_event *event = &new->profile->events.items[i];
        if (event->is_tracepoint && !new->rows.items[i].count && counterparts[i] >= 0 &&
            old->rows.items[counterparts[i]].count && (!typed || !strcmp(typed, event->name)))
            vector_push(events, i);
    }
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
    widen_filter(diff, options->query.filter);
    CLEANUP(side_deinit)
    struct side old_side = {
        .profile = old, .runs = options->old_runs, .is_old = true, .rows = rows_by_event_list(old)};
    CLEANUP(side_deinit)
    struct side new_side = {
        .profile = new, .runs = options->new_runs, .rows = rows_by_event_list(new)};
    diff->order = turns_list(old_side.runs, new_side.runs, &diff->turns);
    noise_model_init(&diff->noise, old_side.runs->count, new_side.runs->count,
                     diff->order == RUNS_IN_TURNS);
    /* What was recorded and never happened has grown from nothing. */
    AUTO_FREE int *counterparts = profile_find_counterparts(old, new, false);
    AUTO_FREE bool *compared = xcalloc(old->events.count, sizeof *compared);
    add_vanished_events(&old_side, &new_side, counterparts, options->event, &new_events);
    vector_for_each (event, &new_events) {
        int counterpart = counterparts[*event];
        if (counterpart < 0) {
            warn_of_lone_event(new, *event, "new");
            continue;
        }
        old_side.event = counterpart;
        new_side.event = *event;
        TRY(add_table(diff, &old_side, &new_side, options));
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

bool diff_is_empty(const struct diff *diff)
{
    vector_for_each (table, &diff->tables) {
        if ((*table)->total.old.count || (*table)->total.new.count)
            return false;
    }
    return true;
}

void diff_deinit(struct diff *diff)
{
    string_list_deinit(&diff->filter.objects);
    string_list_deinit(&diff->filter.comms);
    vector_for_each (table, &diff->tables) {
        profile_table_deinit(&(*table)->old);
        profile_table_deinit(&(*table)->new);
        vector_deinit(&(*table)->rows);
        free(*table);
    }
    vector_deinit(&diff->tables);
    vector_deinit(&diff->turns);
    vector_deinit(&diff->renamings);
    frame_table_deinit(&diff->frames);
}
