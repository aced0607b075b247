#include "session/calibration.h"

#include <stdatomic.h>

#include "base/parallel.h"
#include "base/parse.h"
#include "base/statistics.h"
#include "pipeline/workers/pipeline.h"
#include "probe/call_fields.h"
#include "probe/probe_event.h"
#include "session/capture.h"
#include "session/record_queue.h"
#include "session/stand_in.h"
#include "tracepoint/format.h"

/* The smallest with which stack copies have their usual size. */
#define RING_BYTES ((uint64_t)8 << 20)
#define MEASURED_BURSTS 8
#define LONGEST_WARM_UP_NS (2 * NS_PER_SECOND)

struct hit {
    uint64_t time;
    uint32_t event;
    bool is_stepped;
};

/* One capture of the stand-in. */
struct trial {
    /* The real events that it was made for, until they are opened. */
    const struct event_spec *begin, *end;
    bool has_uprobes, has_kprobes;
    struct stand_in stand_in;
    struct target_options target_options;
    struct target target;
    event_spec_list specs;
    struct warnings unheard;
    struct capture capture;
    atomic_bool is_warm; /* a stack has been unwound, so the sampler knows the code */
    uint64_t warm_from;
    VECTOR(struct hit) hits;
    struct event_cost costs[2];
};

struct calibration {
    VECTOR(struct trial *) trials;
    struct error *error;
};

static void trial_destroy(struct trial *trial)
{
    capture_deinit(&trial->capture);
    target_deinit(&trial->target);
    vector_deinit(&trial->target_options.pids);
    vector_deinit(&trial->target_options.cpus);
    event_specs_deinit(&trial->specs);
    warnings_deinit(&trial->unheard);
    vector_deinit(&trial->hits);
    free(trial);
}

static struct error *choose_events(struct trial *trial)
{
    AUTO_FREE char *function = stand_in_function();
    AUTO_FREE char *text =
        trial->has_uprobes   ? xasprintf("uprobe:%s,uretprobe:%s", function, function)
        : trial->has_kprobes ? xasprintf("kprobe:%s,kretprobe:%s", STAND_IN_KERNEL_FUNCTION,
                                         STAND_IN_KERNEL_FUNCTION)
                             : xasprintf("%s,%s", trial->begin->tracepoint, trial->end->tracepoint);
    TRY(event_specs_parse(text, &trial->specs));
    trial->specs.items[0].call_graph = trial->begin->call_graph;
    trial->specs.items[1].call_graph = trial->end->call_graph;
    return NULL;
}

static struct error *open_trial(struct trial *trial, const struct recorder_options *real)
{
    TRY(choose_events(trial));
    TRY(stand_in_start(&trial->stand_in,
                       trial->has_uprobes ? STAND_IN_CALLS : STAND_IN_SYSTEM_CALLS));
    vector_push(&trial->target_options.pids, trial->stand_in.pid);
    vector_push(&trial->target_options.cpus, trial->stand_in.cpu);
    TRY(target_resolve(&trial->target, &trial->target_options, NULL));
    static const struct workload no_workload;
    struct recorder_options options = {.target = &trial->target,
                                       .workload = &no_workload,
                                       .specs = &trial->specs,
                                       .sampling = {.call_graph = real->sampling.call_graph,
                                                    .clock = real->sampling.clock,
                                                    .ring_bytes = RING_BYTES,
                                                    .no_inherit = true},
                                       .command_line = real->command_line,
                                       .warnings = &trial->unheard};
    TRY(recorder_open(&options, &trial->capture.recorder));
    return capture_open_recording(&trial->capture, (struct image_options){.offline = true},
                                  &trial->unheard);
}

static struct error *drain(struct engine engine)
{
    return engine.kind->work(engine.object, -1, 0, &(bool){false});
}

static struct error *run_burst(struct trial *trial, struct engine engine)
{
    return stand_in_run(&trial->stand_in) ? drain(engine) : error_create("its process was killed");
}

static struct error *run_bursts(struct trial *trial, struct engine engine)
{
    TRY(engine.kind->begin(engine.object));
    TRY(drain(engine));
    TRY(run_burst(trial, engine));
    for (uint64_t start = monotonic_ns();
         !trial->is_warm && monotonic_ns() - start < LONGEST_WARM_UP_NS;)
        TRY(engine.kind->work(engine.object, -1, NS_PER_MS / 2, &(bool){false}));
    trial->warm_from = clock_ns(recorder_plan(trial->capture.recorder)->clock);
    for (int i = 0; i < MEASURED_BURSTS; i++)
        TRY(run_burst(trial, engine));
    return NULL;
}

/* The engine is not finished here, because that would wait for its probes to go. */
static void *drive(void *untyped)
{
    struct trial *trial = untyped;
    struct capture *capture = &trial->capture;
    capture->drain_error =
        run_bursts(trial, recorder_engine(capture->recorder, record_queue_sink(capture->queue)));
    record_queue_end(capture->queue);
    return NULL;
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    const struct trace_format *format = sample->event->format;
    const struct trace_field *site = format ? trace_format_field(format, CALL_FIELD_SITE) : NULL;
    const struct hit hit = {.time = sample->time,
                            .event = sample->event->index,
                            .is_stepped = site && trace_field_integer(site, sample->raw, 0) &
                                                      CALL_SITE_STEPPED};
    worker_stack(worker, sample);
    output_bytes(&worker->output, &hit, sizeof hit);
}

static struct error *commit(struct worker *worker)
{
    struct trial *trial = worker->context;
    const struct hit *hits = (const struct hit *)worker->output.data;
    for (size_t i = 0; i < worker->output.size / sizeof *hits; i++)
        vector_push(&trial->hits, hits[i]);
    trial->is_warm = trial->hits.count > 0;
    return NULL;
}

static struct error *read_hits(struct trial *trial)
{
    const struct consumer consumer = {
        .ordered = true, .context = trial, .sample = take_sample, .commit = commit};
    CLEANUP(pipeline_destroyp)
    struct pipeline *pipeline = pipeline_create(trial->capture.recording, &consumer, 1);
    while (!pipeline_is_done(pipeline))
        TRY(pipeline_step(pipeline));
    return NULL;
}

/* The median time from such a hit to the next; 0 if there is none. */
static uint32_t usual_gap(const struct trial *trial, uint32_t event, bool is_stepped)
{
    CLEANUP(statistics_deinit) struct statistics gaps = {0};
    for (size_t i = 0; i + 1 < trial->hits.count; i++) {
        const struct hit *hit = &trial->hits.items[i];
        uint64_t gap = hit[1].time - hit->time;
        if (hit->event != event || hit->is_stepped != is_stepped || hit->time < trial->warm_from)
            continue;
        statistics_add(&gaps, gap, false);
        statistics_add_bucket(&gaps, histogram_bucket(gap), 1);
    }
    return (uint32_t)MIN(statistics_percentile(&gaps, 50), UINT32_MAX);
}

/* A stack may be taken before its sample's time or after it. Either way, the gap from a begin to
 * its end is what a span has too much, and with the gap to the next begin it makes up a whole call.
 */
static void find_costs(struct trial *trial)
{
    uint32_t begin = usual_gap(trial, 0, true) ?: usual_gap(trial, 0, false);
    uint32_t end = usual_gap(trial, 1, true) ?: usual_gap(trial, 1, false);
    uint32_t step = end - MIN(end, usual_gap(trial, 1, false) ?: end);
    trial->costs[0] =
        (struct event_cost){.plain = begin - MIN(step, begin / 4 * 3), .stepped = begin};
    trial->costs[1] = (struct event_cost){.plain = end - step, .stepped = end};
}

static struct error *measure(struct trial *trial, const struct recorder_options *real)
{
    struct capture *capture = &trial->capture;
    TRY(open_trial(trial, real));
    pthread_t driver;
    if (!thread_start(&driver, drive, trial))
        return error_create("cannot start a thread");
    struct error *error = read_hits(trial);
    record_queue_abandon(capture->queue);
    pthread_join(driver, NULL);
    TRY(error_first(error, TAKE(capture->drain_error)));
    find_costs(trial);
    return trial->costs[0].plain ? NULL : error_create("its events did not fire");
}

static bool costs_the_same(const struct event_spec *a, const struct event_spec *b)
{
    return (a->probe ? *a->probe : 0) == (b->probe ? *b->probe : 0) &&
           !memcmp(&a->call_graph, &b->call_graph, sizeof a->call_graph);
}

static const struct trial *trial_for(struct calibration *calibration, struct session *session,
                                     const struct recorder_options *options,
                                     const struct event_spec *begin, const struct event_spec *end)
{
    vector_for_each (trial, &calibration->trials) {
        if (costs_the_same((*trial)->begin, begin) && costs_the_same((*trial)->end, end))
            return *trial;
    }
    struct trial *trial = NEW(struct trial);
    trial->begin = begin;
    trial->end = end;
    trial->has_uprobes = begin->probe && after_prefix(begin->probe, "uprobe:");
    trial->has_kprobes = begin->probe && !trial->has_uprobes;
    trial->capture.session = session;
    vector_push(&calibration->trials, trial);
    calibration->error = error_first(calibration->error, measure(trial, options));
    stand_in_deinit(&trial->stand_in);
    return trial;
}

static bool pair_up(const struct event_spec *begin, const struct event_spec *end)
{
    if (begin->probe && end->probe)
        return probe_events_pair_up(begin->probe, end->probe);
    return begin->is_timed && end->is_timed && begin + 1 == end;
}

struct calibration *calibration_run(struct session *session, const struct recorder_options *options)
{
    struct calibration calibration = {0};
    vector_for_each (begin, options->specs) {
        vector_for_each (end, options->specs) {
            if (!pair_up(begin, end))
                continue;
            const struct trial *trial = trial_for(&calibration, session, options, begin, end);
            begin->cost = trial->costs[0];
            end->cost = trial->costs[1];
        }
    }
    return calibration.trials.count ? xmemdup(&calibration, sizeof calibration) : NULL;
}

/* The kernel takes a tenth of a second to remove an event, during which the target could not fork.
 * So they wait until the end, but for kprobes, which the whole machine pays for. */
void calibration_conclude(struct calibration *calibration, struct warnings *warnings)
{
    if (calibration->error)
        warnings_add(
            warnings, "probe-cost",
            "the events' own cost is part of each span, because it could not be measured: %s",
            calibration->error->message);
    vector_for_each (trial, &calibration->trials) {
        if ((*trial)->has_kprobes)
            trial_destroy(TAKE(*trial));
    }
}

void calibration_destroy(struct calibration *calibration)
{
    if (!calibration)
        return;
    vector_for_each (trial, &calibration->trials) {
        if (*trial)
            trial_destroy(*trial);
    }
    vector_deinit(&calibration->trials);
    error_destroy(calibration->error);
    free(calibration);
}
