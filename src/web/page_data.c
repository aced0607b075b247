#include "web/page_data.h"

struct sample_item {
    struct cell_key key;
    uint64_t time, weight;
    uint64_t on_cpu; /* the nanoseconds of running that it stands for */
};

/* The worker's `output` is left to the consumer of spans. */
struct gatherer {
    void *of_samples, *of_spans; /* the states of those consumers */
    VECTOR(struct sample_item) samples;
    VECTOR(struct state_change) changes;
    uint64_t first_time;
};

/* While this is in scope, the worker belongs to an inner consumer. */
struct loan {
    struct worker *worker;
    void *context, *state;
};

static struct loan lend(struct worker *worker, const struct consumer *consumer, void **state)
{
    struct loan loan = {worker, worker->context, worker->state};
    if (UNLIKELY(!*state))
        *state = xcalloc(1, consumer->state_size);
    worker->context = consumer->context;
    worker->state = *state;
    return loan;
}

static void take_back(const struct loan *loan)
{
    loan->worker->context = loan->context;
    loan->worker->state = loan->state;
}

#define CALL_INNER(inner, callback, worker, ...)                                                   \
    ({                                                                                             \
        const struct consumer *inner_ = &((struct page_data *)(worker)->context)->inner;           \
        CLEANUP(take_back)                                                                         \
        UNUSED struct loan loan_ =                                                                 \
            lend(worker, inner_, &((struct gatherer *)(worker)->state)->inner);                    \
        inner_->callback(worker, ##__VA_ARGS__);                                                   \
    })

static uint64_t time_on_cpu(const struct page_data *data, const struct sample *sample)
{
    const struct event_desc *event = sample->event;
    bool waiting = event->flagged && sample->record.misc & MISC_STATE_MASK;
    if (event != data->clock || waiting || !sample->tid)
        return 0;
    return event_counts_time(event) ? sample->period : NS_PER_SECOND / event->attr.sample_freq;
}

static void keep_change(struct worker *worker, const struct state_change *change)
{
    struct gatherer *gatherer = worker->state;
    vector_push(&gatherer->changes, *change);
    if (!gatherer->first_time && worker_in_range(worker, change->time, change->cpu))
        gatherer->first_time = change->time;
}

static void gather_sample(struct worker *worker, const struct sample *sample)
{
    const struct page_data *data = worker->context;
    struct gatherer *gatherer = worker->state;
    struct state_change change;
    if (data->has_spans)
        CALL_INNER(of_spans, sample, worker, sample);
    if (data->has_states && state_change_from_sample(&data->states, worker, sample, &change))
        keep_change(worker, &change);
    if (!worker_accepts(worker, sample))
        return;
    CALL_INNER(of_samples, sample, worker, sample);
    struct cell_key key = {CELL_SAMPLES, sample->event->index,
                           worker_task(worker, sample)->thread.index,
                           worker_stack(worker, sample).index};
    uint64_t time = worker->recording->info.events.timed && sample->time + 1 ? sample->time : 0;
    vector_push(&gatherer->samples,
                (struct sample_item){key, time, sample->period, time_on_cpu(data, sample)});
    if (!gatherer->first_time)
        gatherer->first_time = time;
}

static void gather_side_record(struct worker *worker, const struct side_record *side)
{
    const struct page_data *data = worker->context;
    struct state_change change;
    if (data->has_spans)
        CALL_INNER(of_spans, side_record, worker, side);
    if (data->has_states && state_change_from_side_record(worker, side, &change))
        keep_change(worker, &change);
}

static void add_sample(struct grid *grid, const struct sample_item *item)
{
    grid_add(grid, item->key, item->time, item->weight, false);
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
    if (data->span_profile.fields.count)
        key.category = profile_field(&data->span_profile, &span->key, 0);
    grid_add(&data->grid, key, span->start, span->duration, span->failed);
}

static void add_stretch(void *context, const struct stretch *stretch)
{
    struct page_data *data = context;
    const struct catalog *catalog = data->recording->catalog;
    const struct filter *filter = data->filter;
    struct cell_key key = {CELL_ACTIVITY, stretch->activity, stretch->thread.index};
    if (!data->grid.origin ||
        (filter &&
         (!filter_accepts_thread(filter, catalog, catalog_thread(catalog, stretch->thread)) ||
          (filter->cpus.count && !int_list_contains(&filter->cpus, (int)stretch->cpu)))))
        return;
    if (!data->time_ranges.count)
        grid_spread(&data->grid, key, stretch->time);
    vector_for_each (range, &data->time_ranges) {
        struct interval time = stretch->time;
        interval_narrow(&time, *range);
        grid_spread(&data->grid, key, time);
    }
}

static struct error *commit(struct worker *worker)
{
    struct page_data *data = worker->context;
    struct gatherer *gatherer = worker->state;
    if (!data->grid.origin)
        data->grid.origin = gatherer->first_time;
    /* The last stretches end after the pipeline, which owns the ranges, is gone. */
    for (size_t i = data->time_ranges.count; i < worker->time_ranges->count; i++)
        vector_push(&data->time_ranges, worker->time_ranges->items[i]);
    vector_for_each (item, &gatherer->samples)
        add_sample(&data->grid, item);
    vector_for_each (change, &gatherer->changes)
        thread_states_apply(&data->states, change);
    gatherer->samples.count = gatherer->changes.count = gatherer->first_time = 0;
    return data->has_spans ? CALL_INNER(of_spans, commit, worker) : NULL;
}

static void window_done(struct worker *worker)
{
    struct page_data *data = worker->context;
    CALL_INNER(of_samples, window_done, worker);
    if (data->has_spans)
        CALL_INNER(of_spans, window_done, worker);
    data->has_states = thread_states_bind(&data->states, &worker->recording->info.events);
}

static void release(struct worker *worker)
{
    struct gatherer *gatherer = worker->state;
    CALL_INNER(of_samples, release, worker);
    CALL_INNER(of_spans, release, worker);
    free(gatherer->of_samples);
    free(gatherer->of_spans);
    vector_deinit(&gatherer->samples);
    vector_deinit(&gatherer->changes);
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
    profile_init(&data->samples, recording->catalog);
    data->of_samples = profile_consumer(&data->samples, filter);

    profile_init(&data->span_profile, recording->catalog);
    spans_init(&data->spans, &data->span_profile, &data->span_choice, filter);
    data->spans.each = add_span;
    data->spans.context = data;
    data->span_choice.presets[PRESET_LOCKS] = locks;
    struct error *no_pairs = spans_begin_recording(&data->spans, recording);
    if (no_pairs && locks)
        return no_pairs;
    data->has_spans = !error_discard(no_pairs);
    data->of_spans = spans_consumer(&data->spans);

    data->states = (struct thread_states){add_stretch, data};
    data->has_states = thread_states_bind(&data->states, &recording->info.events);

    TRY(pipeline_run(recording, &(struct consumer){.ordered = true,
                                                   .context = data,
                                                   .state_size = sizeof(struct gatherer),
                                                   .filter = filter,
                                                   .sample = gather_sample,
                                                   .side_record = gather_side_record,
                                                   .commit = commit,
                                                   .window_done = window_done,
                                                   .release = release}));
    if (data->has_spans)
        spans_end_recording(&data->spans);
    thread_states_finish(&data->states, recording->scan.tally.last_time);
    data->states_have_gaps =
        thread_states_warn_of_gaps(&data->states, recording->catalog->warnings);
    return NULL;
}

void page_data_deinit(struct page_data *data)
{
    grid_deinit(&data->grid);
    spans_deinit(&data->spans);
    profile_deinit(&data->samples);
    profile_deinit(&data->span_profile);
    thread_states_deinit(&data->states);
    vector_deinit(&data->time_ranges);
}
