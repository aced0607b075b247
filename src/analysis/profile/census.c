#include "analysis/profile/census.h"

#include "pipeline/scan/tap.h"

typedef VECTOR(uint64_t) count_list;

static void count(struct worker *worker, const struct sample *sample)
{
    count_list *counts = worker->state;
    vector_extend(counts, (size_t)sample->event->index + 1);
    counts->items[sample->event->index] += sample_count(sample);
}

static void add_up(struct worker *worker)
{
    count_list *counts = worker->state, *totals = worker->context;
    vector_extend(totals, counts->count);
    for (size_t i = 0; i < counts->count; i++)
        totals->items[i] += counts->items[i];
    vector_deinit(counts);
}

struct error *census_take(struct recording *recording, uint64_t **samples)
{
    AUTO_VECTOR count_list totals = {0};
    recording_accept_counts(recording);
    TRY(pipeline_run(recording,
                     &(struct consumer){.context = &totals,
                                        .state_size = sizeof(count_list),
                                        .sample = count,
                                        .release = add_up},
                     1));
    vector_extend(&totals, recording->info.events.list.count);
    *samples = TAKE(totals.items);
    return NULL;
}
