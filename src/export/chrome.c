/* Sorts a recording's records into thread states, spans, samples and other events, for tracks.h. */
#include "analysis/load/profile_loader.h"
#include "analysis/profile/event_choice.h"
#include "analysis/sched/timeline.h"
#include "event/lacks.h"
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
    struct name_cache names;
};

struct chart {
    const struct export_job *job;
    struct tracks tracks;
    struct timeline states;
    struct profile_loader loader;
    const struct event_desc *charted;
};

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
    json_string(&json, "name", event_whole_name(sample->event));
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
    struct chart *chart = worker->context;
    struct sorter *sorter = worker->state;
    const struct export_options *options = chart->job->options;
    if (UNLIKELY(sample_is_total(sample))) {
        if (event_is_chosen(sample->event, options->event))
            warnings_add(worker->catalog->warnings, "no_time",
                         "perf's off-CPU totals have no time, so they are left out; use the svg or "
                         "folded format, or record with 'stint record --off-cpu'");
        return;
    }
    bool is_drawn = change_reader_traces(&chart->states.reader, sample->event) ||
                    spans_use_event(&chart->loader.spans, sample->event);
    if ((options->event ? !event_is_chosen(sample->event, options->event) : is_drawn) ||
        !worker_accepts(worker, sample))
        return;
    struct item item = {worker_task(worker, sample)->thread, .time = sample->time};
    if (sample->event->whole == chart->charted && has_length(sample->event)) {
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

static struct error *commit(struct worker *worker)
{
    struct chart *chart = worker->context;
    struct sorter *sorter = worker->state;
    size_t text_start = 0;
    vector_for_each (item, &sorter->items) {
        if (item->length)
            tracks_add_sample(&chart->tracks, item->thread, item->stack, item->time, item->length);
        else
            tracks_add_event(&chart->tracks, item->thread, item->time,
                             (struct bytes){(const uint8_t *)worker->output.data + text_start,
                                            item->text_end - text_start});
        text_start = item->text_end;
    }
    sorter->items.count = 0;
    return output_flush(chart->job->output);
}

static void release(struct worker *worker)
{
    struct sorter *sorter = worker->state;
    vector_deinit(&sorter->items);
    name_cache_deinit(&sorter->names);
}

static struct error *plan_tracks(struct chart *chart, struct recording *recording,
                                 struct consumer_list *consumers)
{
    const struct export_options *options = chart->job->options;
    const struct event_table *events = &recording->info.events;
    TRY(event_name_check(events, options->event));
    TRY(events_require(events, recording->name, LACKS_TIMES, "a timeline"));
    vector_for_each (event, &events->list) {
        if (!event_is_dummy(*event) && !(*event)->sample.time)
            return error_create("the samples of %s have no time, which a timeline needs; use the "
                                "svg or folded format",
                                (*event)->name);
        if (!chart->charted && has_length(*event) && !event_is_dummy(*event) &&
            event_is_chosen(*event, options->event))
            chart->charted = (*event)->whole;
    }
    CLEANUP(error_destroyp)
    struct error *no_spans = profile_loader_begin(&chart->loader, recording);
    if (!no_spans)
        consumer_list_add(consumers, profile_loader_consumer(&chart->loader));
    if (options->spans)
        return TAKE(no_spans);
    consumer_list_add(consumers, timeline_consumer(&chart->states));
    consumer_list_add(consumers, (struct consumer){.ordered = true,
                                                   .context = chart,
                                                   .state_size = sizeof(struct sorter),
                                                   .filter = chart->job->filter,
                                                   .sample = take_sample,
                                                   .takes_parts = true,
                                                   .commit = commit,
                                                   .release = release});
    return NULL;
}

static struct error *write_timeline(void *context, struct recording *recording)
{
    struct chart *chart = context;
    const struct export_job *job = chart->job;
    struct consumer_list consumers = {0};
    TRY(plan_tracks(chart, recording, &consumers));
    chart->tracks.recording = recording;
    tracks_begin(&chart->tracks);
    TRY(pipeline_run(recording, consumers.items, consumers.count));
    spans_warn_of_unmatched(&chart->loader.spans);
    if (!chart->tracks.slices)
        export_warn_of_emptiness(job);
    tracks_end(&chart->tracks);
    if (job->output->flushed > LARGE_FILE)
        warnings_add(job->catalog->warnings, "large",
                     "the timeline is %" PRIu64 " MB, which a browser may not open; narrow it with "
                     "--time or --tid",
                     job->output->flushed >> 20);
    return NULL;
}

static void chart_deinit(struct chart *chart)
{
    tracks_deinit(&chart->tracks);
    timeline_deinit(&chart->states);
    profile_loader_deinit(&chart->loader);
}

static struct error *write_chrome(const struct export_job *job)
{
    CLEANUP(chart_deinit)
    struct chart chart = {
        .job = job,
        .tracks = {job->output, .names = {job->catalog, write_json_name, ',',
                                          job->options->no_inline, job->options->max_stack}},
        .states = {.on_stretch = tracks_add_stretch,
                   .context = &chart.tracks,
                   .filter = job->filter},
    };
    job->catalog->loads_kernel_early = true;
    profile_loader_init(&chart.loader, job->catalog, job->filter, &known_spans);
    chart.loader.spans.each = tracks_add_span;
    chart.loader.spans.context = &chart.tracks;
    return recordings_for_each(job->recordings, write_timeline, &chart);
}

const struct export_format chrome_format = {
    .name = "chrome",
    .summary = "A timeline of thread states, spans and samples, for Perfetto and speedscope",
    .options = EXPORT_EVENT | EXPORT_SPANS | EXPORT_NO_INLINE | EXPORT_MAX_STACK,
    .write = write_chrome,
};
