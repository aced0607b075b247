#include "web/page_data.h"

struct sample_item {
    struct cell_key key;
    uint64_t time, count, weight, length;
    uint64_t on_cpu; /* the nanoseconds of running that it stands for */
};

struct page_worker {
    VECTOR(struct sample_item) samples;
    uint64_t first_time; /* of anything in the batch that the page shows */
};

static uint64_t time_on_cpu(const struct page_data *data, const struct sample *sample)
{
    const struct event_desc *event = sample->event;
    bool waiting = sample_state(sample) == STATE_OFF_CPU || sample_state(sample) == STATE_RUNNABLE;
    if (event->whole != data->clock || waiting || !sample->tid)
        return 0;
    return event_counts_time(data->clock) ? sample->period
                                          : NS_PER_SECOND / data->clock->attr.sample_freq;
}

static void note_change(struct worker *worker, const struct state_change *change)
{
    struct page_worker *state = worker->state;
    if (worker_in_range(worker, change->time, change->site.cpu))
        state->first_time = change->time;
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    const struct page_data *data = worker->context;
    struct page_worker *state = worker->state;
    struct state_change change;
    if (!state->first_time && data->states.reader.has_switches &&
        change_from_sample(&data->states.reader, worker, sample, &change))
        note_change(worker, &change);
    if (!worker_accepts(worker, sample))
        return;
    struct cell_key key = {CELL_SAMPLES, sample->event->whole->index,
                           worker_task(worker, sample)->thread.index,
                           worker_stack(worker, sample).index};
    uint64_t time = worker->recording->info.events.timed && sample->time + 1 ? sample->time : 0;
    vector_push(&state->samples,
                (struct sample_item){key, time, sample_count(sample), sample->period,
                                     sample_length(sample), time_on_cpu(data, sample)});
    if (!state->first_time)
        state->first_time = time - MIN(time, sample_length(sample));
}

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    const struct page_data *data = worker->context;
    struct state_change change;
    const struct page_worker *state = worker->state;
    if (!state->first_time && data->states.reader.has_switches &&
        change_from_side_record(worker, side, &change))
        note_change(worker, &change);
}

static void add_sample(struct grid *grid, const struct sample_item *item)
{
    grid_add_many(grid, item->key, item->time - !!item->length, item->count,
                  item->length ? 0 : item->weight);
    if (item->length)
        grid_spread(grid, item->key, (struct interval){item->time - item->length, item->time});
    if (item->on_cpu)
        grid_spread(grid, (struct cell_key){CELL_ACTIVITY, ACTIVITY_SAMPLED, item->key.thread},
                    (struct interval){item->time - MIN(item->time, item->on_cpu), item->time});
}

static void add_span(void *context, const struct span *span)
{
    struct page_data *data = context;
    struct cell_key key = {CELL_SPANS, histogram_bucket(span->duration), span->key.thread.index,
                           span->key.stack.index, span->key.name};
    /* The only field that the profile can have is the kind of lock. */
    if (data->of_spans.profile.fields.count)
        key.category = profile_field(&data->of_spans.profile, &span->key, 0);
    grid_add(&data->grid, key, span->start, span->duration - span->overlap, span->failed);
}

static void add_stretch(void *context, const struct stretch *stretch)
{
    struct page_data *data = context;
    if (data->grid.origin)
        grid_spread(&data->grid,
                    (struct cell_key){CELL_ACTIVITY, stretch->state, stretch->thread.index},
                    stretch->time);
}

/* A wait comes when it ends, which may be long after later samples. */
static uint64_t earliest_wait(const struct worker *worker)
{
    uint64_t start = worker->recording->tally->first_wait;
    if (!start)
        return UINT64_MAX;
    return worker->time_ranges->count ? MAX(start, worker->time_ranges->items[0].from) : start;
}

static struct error *commit(struct worker *worker)
{
    struct page_data *data = worker->context;
    struct page_worker *state = worker->state;
    if (!data->grid.origin && state->first_time)
        data->grid.origin = MIN(state->first_time, earliest_wait(worker));
    vector_for_each (item, &state->samples)
        add_sample(&data->grid, item);
    state->samples.count = state->first_time = 0;
    return NULL;
}

static void release(struct worker *worker)
{
    struct page_worker *state = worker->state;
    vector_deinit(&state->samples);
}

/* The first event whose samples each stand for a known time on a CPU. */
static const struct event_desc *find_clock(const struct event_table *events)
{
    vector_for_each (event, &events->list) {
        const struct perf_event_attr *attr = &(*event)->attr;
        bool is_cycles =
            attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
        if (event_counts_time(*event) || (is_cycles && attr->freq && attr->sample_freq))
            return *event;
    }
    return NULL;
}

struct error *page_data_read(struct page_data *data, struct recording *recording,
                             const struct filter *filter, bool locks)
{
    data->recording = recording;
    data->filter = filter;
    data->clock = find_clock(&recording->info.events);
    data->states = (struct timeline){.on_stretch = add_stretch, .context = data, .filter = filter};
    data->span_choice.presets[PRESET_LOCKS] = locks;
    profile_loader_init(&data->of_samples, recording->catalog, filter, NULL);
    profile_loader_init(&data->of_spans, recording->catalog, filter, &data->span_choice);
    data->of_samples.profile.only_accepted = true;
    data->of_spans.spans.each = add_span;
    data->of_spans.spans.context = data;
    struct error *no_pairs = profile_loader_begin(&data->of_spans, recording);
    if (no_pairs && locks)
        return no_pairs;
    data->has_spans = !error_discard(no_pairs);

    /* The first sets the grid's origin, which the others need. */
    const struct consumer consumers[] = {
        {.ordered = true,
         .context = data,
         .state_size = sizeof(struct page_worker),
         .filter = filter,
         .sample = take_sample,
         .takes_parts = true,
         .side_record = take_side_record,
         .commit = commit,
         .release = release},
        profile_loader_consumer(&data->of_samples),
        timeline_consumer(&data->states),
        data->has_spans ? profile_loader_consumer(&data->of_spans) : (struct consumer){0},
    };
    TRY(pipeline_run(recording, consumers, ARRAY_SIZE(consumers)));
    data->states_have_gaps =
        scheduler_warn_of_gaps(&data->states.scheduler, recording->catalog->warnings);
    return NULL;
}

void page_data_deinit(struct page_data *data)
{
    grid_deinit(&data->grid);
    profile_loader_deinit(&data->of_samples);
    profile_loader_deinit(&data->of_spans);
    timeline_deinit(&data->states);
}
