#include "web/baseline.h"

#include "analysis/profile/event_choice.h"

static struct error *add_recording(void *context, struct recording *recording)
{
    struct baseline *baseline = context;
    bool has_spans = !error_discard(profile_loader_begin(&baseline->of_spans, recording));
    const struct consumer consumers[] = {
        profile_loader_consumer(&baseline->of_samples),
        has_spans ? profile_loader_consumer(&baseline->of_spans) : (struct consumer){0},
    };
    TRY(pipeline_run(recording, consumers, ARRAY_SIZE(consumers)));
    runs_note(&baseline->runs, recording);
    return NULL;
}

struct error *baseline_read(struct baseline *baseline, struct recording_set recordings,
                            const struct filter *filter, const struct span_choice *choice)
{
    profile_loader_init(&baseline->of_samples, recordings.catalog, filter, NULL);
    profile_loader_init(&baseline->of_spans, recordings.catalog, filter, choice);
    baseline->runs.loader = &baseline->of_samples;
    baseline->of_samples.profile.only_accepted = true;
    baseline->of_spans.spans.for_table = true;
    return recordings_for_each(recordings, add_recording, baseline);
}

static struct error *check_runs(const struct baseline *baseline, struct slices *slices,
                                const int *events)
{
    const struct profile *old = &baseline->of_samples.profile, *new = &slices->of_samples.profile;
    CLEANUP(runs_deinit) struct runs own = {.loader = &slices->of_samples};
    runs_note(&own, slices->recording);
    for (size_t i = 0; i < old->events.count; i++) {
        if (events[i] >= 0)
            TRY(runs_check_rates(&baseline->runs, old->events.items[i].name, &own,
                                 new->events.items[events[i]].name, &(bool){false}));
    }
    const string_list *failures = own.failures.count ? &own.failures : &baseline->runs.failures;
    if (failures->count)
        warnings_add(new->catalog->warnings, "failed_run",
                     "%s, so the two sides may not show the same work; record it again",
                     failures->items[0]);
    return NULL;
}

static void add_row(const struct baseline *baseline, struct grid *grid, struct cell_key key,
                    const struct profile_row *row)
{
    size_t runs = baseline->runs.count;
    key.thread = NO_INDEX;
    key.stack = row->key.stack.index;
    grid_add(grid, &(struct grid_cell){key, .count = row->count,
                                       .weight = (row->weight + runs / 2) / runs});
}

struct error *baseline_add(const struct baseline *baseline, struct slices *slices)
{
    const struct profile *samples = &baseline->of_samples.profile;
    const struct profile *spans = &baseline->of_spans.profile;
    AUTO_FREE int *events = profile_find_counterparts(&slices->of_samples.profile, samples, true);
    TRY(check_runs(baseline, slices, events));
    bool is_comparable = false;
    vector_for_each (row, &samples->rows) {
        int event = events[row->key.event];
        if (event >= 0)
            add_row(baseline, &slices->grid,
                    (struct cell_key){CELL_BASE_SAMPLES, .detail = (uint32_t)event}, row);
        is_comparable |= event >= 0;
    }
    for (size_t i = 0; slices->has_spans && i < spans->rows.count; i++) {
        const struct profile_row *row = &spans->rows.items[i];
        add_row(baseline, &slices->grid,
                (struct cell_key){CELL_BASE_SPANS, .name = row->key.name,
                                  .category = span_category(spans, &row->key)},
                row);
    }
    return is_comparable ? NULL
                         : error_create("the base and %s have samples of no common event; record "
                                        "both with the same event",
                                        slices->recording->name);
}

void baseline_deinit(struct baseline *baseline)
{
    runs_deinit(&baseline->runs);
    profile_loader_deinit(&baseline->of_samples);
    profile_loader_deinit(&baseline->of_spans);
}
