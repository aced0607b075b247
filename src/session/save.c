#include "session/save.h"

#include "perfdata/encode.h"
#include "pipeline/workers/pipeline.h"
#include "session/live_session.h"
#include "session/off_cpu.h"
#include "tracepoint/format.h"

#define QUICK_COMPRESSION 3

struct saving {
    struct recorder *recorder;
    struct saver *saver;
    /* The captured events, laid out as they are once rewritten. */
    struct event_table rewritten;
    const struct trace_field *woken_tid;
    struct off_cpu off_cpu;
    struct output made;
};

static void add_directly(void *context, struct output *records)
{
    const struct saving *saving = context;
    saver_add(saving->saver, output_contents(records));
}

static struct error *end_round(void *context, bool *enough)
{
    struct saving *saving = context;
    struct error *error =
        saver_end_round(saving->saver, atomic_exchange(&saving->recorder->switch_wanted, false));
    *enough = saving->saver->full;
    return error;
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
    const struct recorder *recorder = ((const struct saving *)worker->context)->recorder;
    const event_spec_list *specs = recorder->options.specs;
    struct output *output = &worker->output;
    struct record record = sample->record;
    size_t event = sample->event->index;
    if (!sampling_rewrites(&recorder->plan, specs, event) || !sample->chain.data) {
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
    size_t start = record_begin(
        output, record.type,
        (uint16_t)((record.misc & ~MARK_FAULT_MASK) | chain.fault << MARK_FAULT_SHIFT));
    output_bytes(output, before, (size_t)(sample->chain.data - 8 - before));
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
    const struct saving *saving = context;
    saver_add(saving->saver, (struct bytes){record.data, record.size});
}

/* Whether the sample itself belongs in the file. */
static bool follow_sample(struct saving *saving, struct record record)
{
    const struct sampling_plan *plan = &saving->recorder->plan;
    const struct event_desc *event = event_table_identify(&saving->rewritten, record);
    struct sample sample;
    if (!event || !sample_decode(&sample, event, record))
        return false;
    if (event->index == plan->switch_event)
        off_cpu_note_switch(&saving->off_cpu, &sample);
    else if (event->index != plan->wakeup_event)
        off_cpu_note_running(&saving->off_cpu, sample.tid);
    else if (saving->woken_tid)
        off_cpu_note_wakeup(&saving->off_cpu,
                            (int32_t)trace_field_integer(saving->woken_tid, sample.raw, 0),
                            sample.time);
    return event->index != plan->switch_event && event->index != plan->wakeup_event;
}

/* A LOST record may name an event that is not in the file. */
static void add_loss(struct saving *saving, const struct side_record *side)
{
    const struct event_desc *first = saving->rewritten.list.items[0];
    size_t start = record_begin(&saving->made, PERF_RECORD_LOST, 0);
    output_u64(&saving->made, first->ids.items[0]);
    output_u64(&saving->made, side->lost.count);
    encode_trailer(&saving->made, &first->attr, first->ids.items[0]);
    memcpy(saving->made.data + saving->made.size - first->trailer.time, &side->time,
           sizeof side->time);
    record_end(&saving->made, start);
}

static bool follow_side_record(struct saving *saving, struct record record)
{
    struct side_record side;
    if (!side_record_decode(&side, &saving->rewritten, record) || !side.event)
        return false;
    off_cpu_note_record(&saving->off_cpu, &side, &saving->made);
    if (record.type == PERF_RECORD_LOST) {
        add_loss(saving, &side);
        return false;
    }
    if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
        return true;
    return sampling_saves(&saving->recorder->plan, side.event->index);
}

static struct error *commit(struct worker *worker)
{
    struct saving *saving = worker->context;
    struct bytes records = output_contents(&worker->output);
    for (size_t at = 0; saving->rewritten.list.count && at < records.size;) {
        struct record record = record_at(records.data + at, false);
        at += record.size;
        if (record.type == PERF_RECORD_SAMPLE ? follow_sample(saving, record)
                                              : follow_side_record(saving, record))
            output_bytes(&saving->made, record.data, record.size);
    }
    saver_add(saving->saver,
              saving->rewritten.list.count ? output_contents(&saving->made) : records);
    saving->made.size = 0;
    return NULL;
}

static void prepare_off_cpu(struct saving *saving, const struct event_table *captured)
{
    const struct recorder *recorder = saving->recorder;
    const struct sampling_plan *plan = &recorder->plan;
    vector_for_each (event, &captured->list) {
        bool rewritten = sampling_rewrites(plan, recorder->options.specs, (*event)->index);
        struct perf_event_attr attr =
            rewritten ? sampling_saved_attr(&(*event)->attr) : (*event)->attr;
        struct event_desc *copy = event_table_add(&saving->rewritten, &attr);
        vector_for_each (id, &(*event)->ids)
            event_table_add_id(&saving->rewritten, copy, *id);
        if ((*event)->index == plan->wakeup_event && (*event)->format)
            saving->woken_tid = trace_format_field((*event)->format, "pid");
    }
    const struct event_desc *owner = saving->rewritten.list.items[plan->off_cpu_event];
    saving->off_cpu.attr = owner->attr;
    saving->off_cpu.id = owner->ids.items[0];
    if (recorder->target.options->pids.count && !recorder->options.sampling.delay_ms)
        saving->off_cpu.attached = recorder->started;
}

static struct error *rewrite_capture(struct saving *saving)
{
    struct recorder *recorder = saving->recorder;
    /* What the file lacks is said when it is read. */
    CLEANUP(warnings_deinit) struct warnings unheard = {0};
    CLEANUP(session_deinit) struct session session = {0};
    TRY(session_open(&session, recorder, &(struct image_options){.offline = true}, &unheard));
    session.recording->relay = (struct relay){copy_extension, saving};
    if (recorder->plan.off_cpu_event != NO_EVENT)
        prepare_off_cpu(saving, &session.recording->info.events);
    CLEANUP(pipeline_destroyp)
    struct pipeline *pipeline =
        pipeline_create(session.recording, &(struct consumer){.ordered = true,
                                                              .context = saving,
                                                              .sample = rewrite_sample,
                                                              .side_record = copy_side_record,
                                                              .commit = commit});
    while (!pipeline_is_done(pipeline)) {
        bool enough;
        TRY(pipeline_step(pipeline));
        TRY(end_round(saving, &enough));
        if (enough)
            recorder->stop_wanted = true;
    }
    TRY(session_close(&session));
    /* Waits after a wake-up are short unless the CPUs are contended. */
    if (saving->off_cpu.unseen_wakeups &&
        saving->off_cpu.runnable_time > (recorder->ended - recorder->started) / 10)
        warnings_add(recorder->warnings, "wakeups",
                     "the CPUs were contended, and %" PRIu64
                     " wake-ups were not seen, so the wait for a CPU after each counts as "
                     "[off-cpu]; record with -a to tell them apart",
                     saving->off_cpu.unseen_wakeups);
    off_cpu_finish(&saving->off_cpu, recorder->ended, &saving->made);
    saver_add(saving->saver, output_contents(&saving->made));
    return NULL;
}

struct error *capture_save(struct recorder *recorder, struct saver *saver)
{
    const event_spec_list *specs = recorder->options.specs;
    /* Slow compression must not hold up the rings, nor run at their thread's real-time priority. */
    bool rewrites = recorder->plan.is_bursty && saver->options.compression > QUICK_COMPRESSION;
    for (size_t event = 0; event < specs->count; event++)
        rewrites |= sampling_rewrites(&recorder->plan, specs, event);
    struct saving saving = {recorder, saver, .made = OUTPUT_MEMORY};
    struct error *error = saver_start(saver, output_contents(&recorder->saved_description));
    if (!error)
        error = rewrites ? rewrite_capture(&saving)
                         : recorder_run(recorder,
                                        &(struct record_sink){&saving, add_directly, end_round});
    event_table_deinit(&saving.rewritten);
    off_cpu_deinit(&saving.off_cpu);
    output_deinit(&saving.made);
    return error ? error : saver_finish(saver);
}
