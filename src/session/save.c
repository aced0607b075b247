#include "session/save.h"

#include <unistd.h>

#include "base/parallel.h"
#include "perfdata/encode.h"
#include "pipeline/workers/pipeline.h"
#include "runtime/runtime_set.h"
#include "session/off_cpu.h"

/* One in so many. */
#define NOTABLE_SLEEPS 50
#define QUICK_COMPRESSION 3

struct save_job {
    struct capture *capture;
    const struct sampling_plan *plan;
    struct saver *saver;
    bool has_file;
    struct warnings *warnings;
    struct warnings unheard; /* what the file lacks is said when it is read */
    /* The captured events, laid out as they are once rewritten. */
    struct event_table rewritten;
    struct off_cpu off_cpu;
    struct output made;
    uint64_t followed_until; /* every earlier record has been through `off_cpu` */
    uint64_t saved_until;    /* every earlier record has been through the pipeline */
    uint64_t requested_at;   /* of a switch of files that is still to be made; or 0 */
    uint32_t names_saved;    /* the number of the first named frame that the saver lacks */
};

/* A frame's name goes before its first use. The saver repeats it in later files. */
static void save_records(struct save_job *job, struct bytes records)
{
    struct frame_names *names = runtime_set_names(recorder_runtimes(job->capture->recorder));
    AUTO_OUTPUT struct output encoded = OUTPUT_MEMORY;
    for (struct frame_name name; frame_names_find(names, job->names_saved, &name);)
        encode_named_frame(&encoded, job->names_saved++, &name);
    if (encoded.size)
        saver_add(job->saver, output_contents(&encoded));
    saver_add(job->saver, records);
}

static void save_made(struct save_job *job)
{
    save_records(job, output_contents(&job->made));
    job->made.size = job->off_cpu.named_frames = 0;
}

static void add_directly(void *context, struct output *records)
{
    struct save_job *job = context;
    if (job->has_file)
        save_records(job, output_contents(records));
}

/* What led up to a request belongs in the file that it ends, and the pipeline lags behind. */
static bool take_switch_request(struct save_job *job)
{
    if (session_take_switch_request(job->capture->session))
        job->requested_at = job->requested_at ?: clock_ns(job->plan->clock);
    if (!job->requested_at || (job->capture->recording && job->saved_until < job->requested_at))
        return false;
    job->requested_at = 0;
    return true;
}

static struct error *end_round(void *context)
{
    struct save_job *job = context;
    struct session *session = job->capture->session;
    bool switches = saver_is_switch_due(job->saver, take_switch_request(job));
    if (switches) {
        off_cpu_cut_waits(&job->off_cpu, job->followed_until);
        save_made(job);
    }
    TRY(saver_end_round(job->saver, switches));
    if (job->saver->full)
        session_stop(session, END_MAX_SIZE);
    return NULL;
}

/* Cuts a chain to at most `most` frames, not counting its contexts. */
static void limit_depth(struct chain *chain, size_t most)
{
    for (size_t i = 0, frames = 0; most && i < chain->words.count; i++) {
        if (words_at(chain->words, i, false) < (uint64_t)PERF_CONTEXT_MAX && ++frames > most) {
            chain->words.count = i;
            chain->fault = STACK_TOO_DEEP;
        }
    }
}

static void rewrite_sample(struct worker *worker, const struct sample *sample)
{
    const struct save_job *job = worker->context;
    const event_spec_list *specs = job->capture->specs;
    struct output *output = &worker->output;
    struct record record = sample->record;
    size_t event = sample->event->index;
    if (!sampling_rewrites(job->plan, specs, event) || !sample->chain.data) {
        output_bytes(output, record.data, record.size);
        return;
    }
    struct chain chain = worker_chain(worker, sample);
    limit_depth(&chain, specs->items[event].call_graph.max_stack);
    /* Between the old chain and the registers lies only the raw data. */
    const uint8_t *before = record.data + RECORD_HEADER_SIZE,
                  *after = sample->chain.data + 8 * sample->chain.count;
    const uint8_t *end = sample_has(sample, PERF_SAMPLE_STACK_USER) ? sample->user_dump.data
                                                                    : record.data + record.size;
    size_t start = record_begin(output, record.type, misc_with_fault(record.misc, chain.fault));
    output_bytes(output, before, (size_t)(sample->chain.data - 8 - before));
    memcpy(output->data + start + sample->layout->sample.ip,
           &(uint64_t){chain_own_address(chain, sample)}, sizeof(uint64_t));
    output_u64(output, chain.words.count);
    output_bytes(output, chain.words.data, 8 * chain.words.count);
    output_bytes(output, after, (size_t)(end - after));
    if (sample_has(sample, PERF_SAMPLE_STACK_USER)) {
        const uint8_t *rest = end + sample->user_dump.size;
        output_bytes(output, rest, (size_t)(record.data + record.size - rest));
    }
    record_end(output, start);
}

static void copy_side_record(struct worker *worker, const struct side_record *side)
{
    output_bytes(&worker->output, side->record.data, side->record.size);
}

static void copy_extension(void *context, struct record record)
{
    const struct save_job *job = context;
    saver_add(job->saver, (struct bytes){record.data, record.size});
}

/* Whether the sample itself belongs in the file. */
static bool follow_sample(struct worker *worker, struct record record)
{
    struct save_job *job = worker->context;
    const struct event_desc *event = event_table_identify(&job->rewritten, record);
    struct sample sample;
    if (!event || !sample_decode(&sample, event, record))
        return false;
    sample.moment = sample.time;
    return !off_cpu_take_sample(&job->off_cpu, worker, &sample) &&
           event->index != job->plan->switch_event && sampling_saves(job->plan, event->index);
}

/* A LOST record may name an event that is not in the file. */
static void add_loss(struct save_job *job, const struct side_record *side)
{
    const struct event_desc *first = job->rewritten.list.items[0];
    encode_loss(&job->made, &first->attr, first->ids.items[0], side->lost.count, side->time,
                side->cpu == NO_CPU ? 0 : side->cpu);
}

static bool follow_side_record(struct worker *worker, struct record record)
{
    struct save_job *job = worker->context;
    struct side_record side;
    if (!side_record_decode(&side, &job->rewritten, record) || !side.event)
        return false;
    side.moment = side.time;
    off_cpu_take_side_record(&job->off_cpu, worker, &side);
    if (record.type == PERF_RECORD_LOST) {
        add_loss(job, &side);
        return false;
    }
    if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
        return true;
    return sampling_saves(job->plan, side.event->index);
}

static struct error *commit(struct worker *worker)
{
    struct save_job *job = worker->context;
    struct bytes records = output_contents(&worker->output);
    for (size_t at = 0; job->rewritten.list.count && at < records.size;) {
        struct record record = record_at(records.data + at, false);
        at += record.size;
        if (record.type == PERF_RECORD_SAMPLE ? follow_sample(worker, record)
                                              : follow_side_record(worker, record))
            output_bytes(&job->made, record.data, record.size);
    }
    if (job->rewritten.list.count)
        save_made(job);
    else
        save_records(job, records);
    return NULL;
}

static void prepare_off_cpu(struct save_job *job, const struct event_table *captured)
{
    const struct sampling_plan *plan = job->plan;
    vector_for_each (event, &captured->list) {
        bool rewritten = sampling_rewrites(plan, job->capture->specs, (*event)->index);
        struct perf_event_attr attr =
            rewritten ? sampling_saved_attr(&(*event)->attr) : (*event)->attr;
        struct event_desc *copy = event_table_add(&job->rewritten, &attr);
        vector_for_each (id, &(*event)->ids)
            event_table_add_id(&job->rewritten, copy, *id);
        copy->format = (*event)->format;
    }
    const struct target *target = session_target(job->capture->session);
    const struct recorder_totals *totals = recorder_totals(job->capture->recorder);
    off_cpu_init(&job->off_cpu, &(struct off_cpu_options){
                                    .recording = job->capture->recording,
                                    .events = &job->rewritten,
                                    .owner = job->rewritten.list.items[plan->off_cpu_event],
                                    .attached = target->options->pids.count ? totals->started : 0,
                                    .pauses = recorder_pauses(job->capture->recorder),
                                    .sees_last_switches = target->system_wide,
                                    .samples = &job->made});
}

static void rescue(void *context, struct catalog_copier *copier)
{
    struct save_job *job = context;
    scheduler_rescue(&job->off_cpu.scheduler, copier);
}

static void warn_of_unseen_waits(struct save_job *job, uint64_t length)
{
    const struct off_cpu *off_cpu = &job->off_cpu;
    const struct target *target = session_target(job->capture->session);
    bool traces_all = target->system_wide && job->plan->wakeup_event != NO_EVENT;
    const char *remedy = traces_all  ? ""
                         : geteuid() ? "; record as root, where BPF sees them"
                                     : "; record with -a";
    CLEANUP(warnings_deinit) struct warnings found = {0};
    if (off_cpu->options.owner && target->options->cpus.count &&
        (long)target->cpus.count < sysconf(_SC_NPROCESSORS_ONLN))
        warnings_add(&found, "wakeups",
                     "what a thread did on the other CPUs was not seen, so that time counts as a "
                     "wait; leave out -C");
    /* Waits after a wake-up are short unless the CPUs are contended. */
    else if (off_cpu->unseen_wakeups > off_cpu->sleeps / NOTABLE_SLEEPS &&
             off_cpu->runnable_time > length / 10)
        warnings_add(&found, "wakeups",
                     "the CPUs were contended, and %" PRIu64
                     " wake-up%s not seen, so the wait for a CPU after each counts as "
                     "[off-cpu]%s",
                     off_cpu->unseen_wakeups, off_cpu->unseen_wakeups == 1 ? " was" : "s were",
                     remedy);
    warnings_add_all(job->warnings, &found);
    vector_for_each (warning, &found.list)
        encode_warning(&job->made, warning);
}

static struct error *rewrite_records(struct save_job *job)
{
    struct recording *recording = job->capture->recording;
    if (job->plan->off_cpu_event != NO_EVENT)
        prepare_off_cpu(job, &recording->info.events);
    CLEANUP(pipeline_destroyp)
    struct pipeline *pipeline = pipeline_create(recording,
                                                &(struct consumer){.ordered = true,
                                                                   .context = job,
                                                                   .sample = rewrite_sample,
                                                                   .side_record = copy_side_record,
                                                                   .commit = commit,
                                                                   .rescue = rescue},
                                                1);
    const struct recorder_totals *totals = recorder_totals(job->capture->recorder);
    const uint64_t *latest = &job->off_cpu.scheduler.latest;
    while (!pipeline_is_done(pipeline)) {
        uint64_t settled = totals->settled, before = *latest;
        TRY(pipeline_step(pipeline));
        /* A step that brings nothing has caught up with the recorder. */
        job->followed_until = *latest == before ? MAX(settled, before) : *latest;
        job->saved_until =
            MAX(recording_window_end(recording), recording_has_backlog(recording) ? 0 : settled);
        TRY(end_round(job));
    }
    warn_of_unseen_waits(job, totals->ended - totals->started);
    off_cpu_finish(&job->off_cpu, totals->ended, totals->lost);
    save_made(job);
    return NULL;
}

static bool needs_pipeline(const struct save_job *job)
{
    const event_spec_list *specs = job->capture->specs;
    /* Slow compression must not hold up the rings, nor run at their thread's real-time priority. */
    bool needs = job->plan->is_bursty && job->saver->options.compression > QUICK_COMPRESSION;
    needs |= job->saver->options.is_asynchronous;
    for (size_t event = 0; event < specs->count; event++)
        needs |= sampling_rewrites(job->plan, specs, event);
    return needs;
}

static struct error *start(struct save_job *job)
{
    struct capture *capture = job->capture;
    if (!needs_pipeline(job))
        return session_start(
            capture->session,
            recorder_engine(
                capture->recorder,
                (struct record_sink){.context = job, .add = add_directly, .end_round = end_round}));
    TRY(capture_open_recording(capture, (struct image_options){.offline = true}, &job->unheard));
    capture->recording->relay = (struct relay){.take = copy_extension, .context = job};
    return capture_start(capture);
}

static struct error *save(struct save_job *job)
{
    struct capture *capture = job->capture;
    /* Only now, so that a command that cannot start leaves an earlier file alone. */
    struct error *error = saver_start(job->saver, recorder_description(capture->recorder, true));
    job->has_file = !error;
    if (capture->recording) {
        error = capture_finish(capture, error ?: rewrite_records(job));
    } else {
        if (error)
            session_fail(capture->session, error->number);
        error = error_first(error, session_run(capture->session));
    }
    return error ?: saver_finish(job->saver);
}

static void save_job_deinit(struct save_job *job)
{
    capture_close_recording(job->capture);
    event_table_deinit(&job->rewritten);
    off_cpu_deinit(&job->off_cpu);
    output_deinit(&job->made);
    warnings_deinit(&job->unheard);
}

struct error *capture_save(struct capture *capture, struct saver *saver, struct warnings *warnings)
{
    CLEANUP(save_job_deinit)
    struct save_job job = {.capture = capture,
                           .plan = recorder_plan(capture->recorder),
                           .saver = saver,
                           .warnings = warnings,
                           .names_saved = FIRST_RUNTIME_FRAME,
                           .made = OUTPUT_MEMORY};
    TRY(start(&job));
    struct error *error = save(&job);
    if (error && error->number)
        error =
            error_advise(error, "recording stopped there, and what was written before can be read");
    return session_wait(capture->session, error);
}
