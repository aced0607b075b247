/* Sorts a recording's records into thread states, spans, samples and other events, for tracks.h. */
#include "analysis/load/profile_loader.h"
#include "analysis/profile/event_choice.h"
#include "export/format.h"
#include "export/trace_fields.h"
#include "export/tracks.h"

#define LARGE_FILE ((uint64_t)256 << 20)

/* A sample, or an event if it has no length. */
struct item {
    struct thread_id thread;
    struct stack_id stack;
    uint64_t time, length;
    size_t text_end; /* of an event's members, in the worker's `output` */
};

struct sorter {
    VECTOR(struct item) items;
    VECTOR(struct state_change) changes;
    struct name_cache names;
    void *span_state;
    struct output span_marks;
};

struct timeline {
    const struct export_job *job;
    struct tracks tracks;
    struct thread_states states;
    struct profile_loader loader;
    struct consumer spans; /* zeroed if there are none */
    bool has_states;
    const struct event_desc *charted;
    interval_list time_ranges;
};

/* Between two calls, the worker belongs to the consumer of spans. */
static void exchange_worker(struct worker *worker, struct sorter *sorter, struct timeline *timeline)
{
    if (!sorter->span_state) {
        sorter->span_state = xcalloc(1, timeline->spans.state_size);
        sorter->span_marks = OUTPUT_MEMORY;
    }
    bool lends = worker->state == sorter;
    worker->context = lends ? timeline->spans.context : timeline;
    worker->state = lends ? sorter->span_state : sorter;
    struct output output = worker->output;
    worker->output = sorter->span_marks;
    sorter->span_marks = output;
}

#define FOR_SPANS(worker, call)                                                                    \
    do {                                                                                           \
        struct timeline *timeline_ = (worker)->context;                                            \
        struct sorter *sorter_ = (worker)->state;                                                  \
        if (timeline_->spans.context) {                                                            \
            exchange_worker(worker, sorter_, timeline_);                                           \
            call;                                                                                  \
            exchange_worker(worker, sorter_, timeline_);                                           \
        }                                                                                          \
    } while (0)

static bool has_length(const struct event_desc *event)
{
    return event_counts_time(event) || (event->attr.freq && event->attr.sample_freq &&
                                        event->attr.type != PERF_TYPE_TRACEPOINT);
}

static uint64_t length_of(const struct sample *sample)
{
    const struct event_desc *event = sample->event;
    uint64_t length =
        event_counts_time(event) ? sample->period : NS_PER_SECOND / event->attr.sample_freq;
    return MAX(length, 1);
}

static void describe_event(struct worker *worker, const struct sample *sample)
{
    struct sorter *sorter = worker->state;
    struct json json = {&worker->output};
    json_string(&json, "name", sample->event->name);
    json_begin_object(&json, "args");
    json_trace_fields(&json, sample);
    if (!sample->event->format) {
        sorter->names.catalog = worker->catalog;
        sorter->names.write = write_json_name;
        sorter->names.no_inline = true;
        json_string(&json, "sym",
                    name_cache_function(&sorter->names, worker_location(worker, sample)));
    }
    json_end_object(&json);
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    struct timeline *timeline = worker->context;
    struct sorter *sorter = worker->state;
    const struct export_options *options = timeline->job->options;
    FOR_SPANS(worker, timeline->spans.sample(worker, sample));
    if (options->spans)
        return;
    if (UNLIKELY(sample_is_total(sample))) {
        if (!options->event || event_name_matches(sample->event->name, options->event))
            warnings_add(worker->catalog->warnings, "no_time",
                         "perf's off-CPU totals have no time, so they are left out; use the svg or "
                         "folded format, or record with 'stint record --off-cpu'");
        return;
    }
    struct state_change change;
    bool is_drawn = state_change_from_sample(&timeline->states, worker, sample, &change);
    if (is_drawn)
        vector_push(&sorter->changes, change);
    const struct span_plan *plan = &timeline->loader.spans.plan;
    is_drawn |= timeline->spans.context && sample->event->index < plan->by_event.count &&
                plan->by_event.items[sample->event->index].count;
    if ((options->event ? !event_name_matches(sample->event->name, options->event) : is_drawn) ||
        !worker_accepts(worker, sample))
        return;
    struct item item = {worker_task(worker, sample)->thread, .time = sample->time};
    if (sample->event == timeline->charted) {
        item.stack = worker_stack(worker, sample);
        item.length = length_of(sample);
        /* A sleep and the wait for a CPU that follows it are both recorded when the thread runs. */
        struct item *last = sorter->items.count ? vector_last(&sorter->items) : NULL;
        if (last && last->length && last->time == item.time &&
            last->thread.index == item.thread.index)
            last->time -= MIN(item.length, last->time);
    } else {
        describe_event(worker, sample);
    }
    item.text_end = worker->output.size;
    vector_push(&sorter->items, item);
}

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    struct timeline *timeline = worker->context;
    struct sorter *sorter = worker->state;
    FOR_SPANS(worker, timeline->spans.side_record(worker, side));
    struct state_change change;
    if (timeline->has_states && state_change_from_side_record(worker, side, &change))
        vector_push(&sorter->changes, change);
}

/* States need every change, so the filter applies to the stretches instead. */
static void take_stretch(void *context, const struct stretch *stretch)
{
    struct timeline *timeline = context;
    const struct export_job *job = timeline->job;
    const struct thread *thread = catalog_thread(job->catalog, stretch->thread);
    if (!filter_accepts_thread(job->filter, job->catalog, thread) ||
        (job->filter->cpus.count && !int_list_contains(&job->filter->cpus, (int)stretch->cpu)))
        return;
    if (!timeline->time_ranges.count)
        tracks_add_stretch(&timeline->tracks, stretch);
    vector_for_each (range, &timeline->time_ranges) {
        struct stretch part = *stretch;
        interval_narrow(&part.time, *range);
        if (part.time.from < part.time.until)
            tracks_add_stretch(&timeline->tracks, &part);
    }
}

static struct error *commit(struct worker *worker)
{
    struct timeline *timeline = worker->context;
    struct sorter *sorter = worker->state;
    struct error *error = NULL;
    FOR_SPANS(worker, error = timeline->spans.commit(worker));
    if (!timeline->time_ranges.count) {
        vector_for_each (range, worker->time_ranges)
            vector_push(&timeline->time_ranges, *range);
    }
    vector_for_each (change, &sorter->changes)
        thread_states_apply(&timeline->states, change);
    size_t text_start = 0;
    vector_for_each (item, &sorter->items) {
        if (item->length)
            tracks_add_sample(&timeline->tracks, item->thread, item->stack, item->time,
                              item->length);
        else
            tracks_add_event(&timeline->tracks, item->thread, item->time,
                             (struct bytes){(const uint8_t *)worker->output.data + text_start,
                                            item->text_end - text_start});
        text_start = item->text_end;
    }
    sorter->span_marks.size = sorter->changes.count = sorter->items.count = 0;
    return error_first(error, output_flush(timeline->job->output));
}

static void bind_states(struct timeline *timeline, const struct event_table *events)
{
    timeline->has_states =
        thread_states_bind(&timeline->states, events) && !timeline->job->options->spans;
}

static void end_window(struct worker *worker)
{
    struct timeline *timeline = worker->context;
    FOR_SPANS(worker, timeline->spans.window_done(worker));
    bind_states(timeline, &worker->recording->info.events);
}

static void release(struct worker *worker)
{
    struct timeline *timeline = worker->context;
    struct sorter *sorter = worker->state;
    FOR_SPANS(worker, timeline->spans.release(worker));
    vector_deinit(&sorter->items);
    vector_deinit(&sorter->changes);
    name_cache_deinit(&sorter->names);
    free(sorter->span_state);
    output_deinit(&sorter->span_marks);
}

static struct error *plan_tracks(struct timeline *timeline, struct recording *recording)
{
    const struct export_options *options = timeline->job->options;
    const struct event_table *events = &recording->info.events;
    TRY(event_name_check(events, options->event));
    vector_for_each (event, &events->list) {
        if (!event_is_dummy(*event) && !(*event)->sample.time)
            return error_create("the samples of %s have no time, which a timeline needs; use the "
                                "svg or folded format",
                                (*event)->name);
        if (!timeline->charted && has_length(*event) && !event_is_dummy(*event) &&
            (!options->event || event_name_matches((*event)->name, options->event)))
            timeline->charted = *event;
    }
    bind_states(timeline, events);
    struct spans *spans = &timeline->loader.spans;
    spans->each = tracks_add_span;
    spans->context = &timeline->tracks;
    CLEANUP(error_destroyp) struct error *no_spans = spans_begin_recording(spans, recording);
    if (!no_spans)
        timeline->spans = spans_consumer(spans);
    return options->spans ? TAKE(no_spans) : NULL;
}

static struct error *write_timeline(void *context, struct recording *recording)
{
    struct timeline *timeline = context;
    const struct export_job *job = timeline->job;
    TRY(plan_tracks(timeline, recording));
    timeline->tracks.recording = recording;
    tracks_begin(&timeline->tracks);
    TRY(pipeline_run(recording, &(struct consumer){.ordered = true,
                                                   .context = timeline,
                                                   .state_size = sizeof(struct sorter),
                                                   .filter = job->filter,
                                                   .sample = take_sample,
                                                   .side_record = take_side_record,
                                                   .commit = commit,
                                                   .window_done = end_window,
                                                   .release = release}));
    thread_states_finish(&timeline->states, recording->scan.tally.last_time);
    if (timeline->spans.context)
        spans_end_recording(&timeline->loader.spans);
    spans_warn_of_unmatched(&timeline->loader.spans);
    if (!timeline->tracks.slices)
        export_warn_of_emptiness(job);
    tracks_end(&timeline->tracks);
    if (job->output->flushed > LARGE_FILE)
        warnings_add(job->catalog->warnings, "large",
                     "the timeline is %" PRIu64 " MB, which a browser may not open; narrow it with "
                     "--time or --tid",
                     job->output->flushed >> 20);
    return NULL;
}

static void timeline_deinit(struct timeline *timeline)
{
    tracks_deinit(&timeline->tracks);
    thread_states_deinit(&timeline->states);
    profile_loader_deinit(&timeline->loader);
    vector_deinit(&timeline->time_ranges);
}

static struct error *write_chrome(const struct export_job *job)
{
    CLEANUP(timeline_deinit)
    struct timeline timeline = {
        job,
        .tracks = {job->output, .names = {job->catalog, write_json_name, ',',
                                          job->options->no_inline, job->options->max_stack}},
        .states = {take_stretch, &timeline},
    };
    profile_loader_init(&timeline.loader, job->catalog, job->filter, true);
    return export_for_each_recording(job, write_timeline, &timeline);
}

const struct export_format chrome_format = {
    .name = "chrome",
    .summary = "A timeline of thread states, spans and samples, for Perfetto and speedscope",
    .options = EXPORT_EVENT | EXPORT_SPANS | EXPORT_NO_INLINE | EXPORT_MAX_STACK,
    .write = write_chrome,
};
