#include "export/ctf/ctf_trace.h"

#include <errno.h>
#include <sys/stat.h>

#include "event/lacks.h"
#include "export/ctf/ctf_metadata.h"
#include "export/ctf/ctf_omissions.h"
#include "pipeline/workers/pipeline.h"

#define LARGEST_CPU 65535

struct ctf_trace {
    const struct export_job *job;
    const struct ctf_dialect *dialect;
    char *folder;
    struct ctf_streams streams;
    uint64_t clock_lead;
    atomic_bool has_packets;

    pthread_mutex_t lock; /* over the rest */
    u64_table classes;    /* by id */
    VECTOR(struct ctf_class *) class_of_event;
    uint32_t next_id;
};

/* Each worker's state. */
struct encoder {
    VECTOR(struct ctf_packet) packets;
    size_t used;
    VECTOR(uint32_t) packet_of_cpu;                  /* an index plus 1, or 0 */
    VECTOR(const struct ctf_class *) class_of_event; /* these two copy the trace's */
    u64_table variants;
    uint64_t space_id; /* the address space that `is_32_bit` is about, plus 1 */
    bool is_32_bit;
};

static struct ctf_class *add_class(struct ctf_trace *trace, uint32_t id)
{
    struct ctf_class *class = u64_table_get(&trace->classes, id)->pointer = NEW(struct ctf_class);
    class->id = id;
    class->underscores = trace->dialect->underscores;
    return class;
}

static void add_fixed_classes(struct ctf_trace *trace)
{
    for (const struct ctf_fixed_class *row = trace->dialect->fixed; row && row->name; row++) {
        struct ctf_class *class = add_class(trace, trace->next_id++);
        class->name = row->name;
        for (const struct ctf_field *field = row->fields; field->name; field++)
            ctf_class_add(class, *field);
    }
}

static struct ctf_class *describe_event(struct ctf_trace *trace, const struct recording_info *info,
                                        const struct event_desc *event)
{
    struct ctf_class *class = add_class(trace, trace->next_id);
    trace->dialect->describe(class, info, event, 0);
    trace->next_id += 1 + class->variant_count + !!class->alias;
    return class;
}

/* A counter in another event's sample has what both events record, and no raw data. */
static struct ctf_class *describe_member(struct ctf_trace *trace, const struct recording_info *info,
                                         const struct event_desc *event)
{
    struct event_desc member = *event;
    member.attr.sample_type &=
        info->events.list.items[event->leader]->attr.sample_type & ~(uint64_t)PERF_SAMPLE_RAW;
    return describe_event(trace, info, &member);
}

/* In the order of the events, so that ids do not depend on which worker asks first. */
static void describe_events(struct ctf_trace *trace, const struct recording_info *info)
{
    while (trace->class_of_event.count < info->events.list.count) {
        const struct event_desc *event = info->events.list.items[trace->class_of_event.count];
        struct ctf_class *class = describe_event(trace, info, event);
        if (info->events.reads_counters)
            class->as_member = describe_member(trace, info, event);
        vector_push(&trace->class_of_event, class);
    }
}

static void learn_classes(struct worker *worker)
{
    struct ctf_trace *trace = worker->context;
    struct encoder *encoder = worker->state;
    pthread_mutex_lock(&trace->lock);
    describe_events(trace, &worker->recording->info);
    while (encoder->class_of_event.count < trace->class_of_event.count)
        vector_push(&encoder->class_of_event,
                    trace->class_of_event.items[encoder->class_of_event.count]);
    pthread_mutex_unlock(&trace->lock);
}

static const struct ctf_class *variant_for(struct worker *worker, const struct sample *sample,
                                           const struct ctf_class *general)
{
    struct ctf_trace *trace = worker->context;
    struct encoder *encoder = worker->state;
    const struct address_space *space = worker_task(worker, sample)->space;
    uint64_t space_id = space ? space->id + 1 : 0;
    if (space_id != encoder->space_id) {
        encoder->space_id = space_id;
        encoder->is_32_bit = address_space_is_32_bit(space);
    }
    int64_t selector = (int64_t)trace_field_integer(general->selector, sample->raw, 0);
    uint32_t variant =
        trace->dialect->choose_variant(&worker->recording->info, selector, encoder->is_32_bit);
    struct u64_entry *known = u64_table_get(&encoder->variants, general->id + variant);
    if (LIKELY(known->pointer))
        return known->pointer;
    pthread_mutex_lock(&trace->lock);
    if (!u64_table_find(&trace->classes, known->key))
        trace->dialect->describe(add_class(trace, general->id + variant), &worker->recording->info,
                                 sample->event, variant);
    known->pointer = u64_table_find(&trace->classes, known->key)->pointer;
    pthread_mutex_unlock(&trace->lock);
    return known->pointer;
}

static uint32_t stream_cpu(uint32_t cpu)
{
    return cpu <= LARGEST_CPU ? cpu : 0;
}

static uint64_t stream_time(const struct ctf_trace *trace, uint64_t time)
{
    return time < CTF_LATEST_TIME ? time - MIN(time, trace->clock_lead) : 0;
}

static struct ctf_packet *start_packet(struct encoder *encoder, uint32_t cpu, uint64_t time)
{
    vector_extend(&encoder->packet_of_cpu, cpu + 1);
    vector_extend(&encoder->packets, encoder->used + 1);
    struct ctf_packet *packet = &encoder->packets.items[encoder->used++];
    encoder->packet_of_cpu.items[cpu] = (uint32_t)encoder->used;
    ctf_packet_start(packet, cpu, time);
    return packet;
}

static ALWAYS_INLINE struct ctf_packet *begin_event(struct worker *worker, uint32_t id,
                                                    uint32_t cpu, uint64_t time)
{
    struct encoder *encoder = worker->state;
    cpu = stream_cpu(cpu);
    time = stream_time(worker->context, time);
    uint32_t place = cpu < encoder->packet_of_cpu.count ? encoder->packet_of_cpu.items[cpu] : 0;
    struct ctf_packet *packet =
        LIKELY(place) ? &encoder->packets.items[place - 1] : start_packet(encoder, cpu, time);
    ctf_packet_begin_event(packet, id, time);
    return packet;
}

static uint64_t date_total(const struct worker *worker)
{
    warnings_add(worker->catalog->warnings, "no_time",
                 "perf's off-CPU totals have no time, so they are put at the end of the trace");
    return worker->recording->tally->last_time;
}

static void write_event(struct worker *worker, const struct sample *sample)
{
    const struct ctf_trace *trace = worker->context;
    struct encoder *encoder = worker->state;
    if (worker->filter && !worker_accepts(worker, sample))
        return;
    if (UNLIKELY(sample->event->index >= encoder->class_of_event.count))
        learn_classes(worker);
    const struct ctf_class *class = encoder->class_of_event.items[sample->event->index];
    if (UNLIKELY(sample->event != sample->layout) && class->as_member)
        class = class->as_member;
    if (class->selector)
        class = variant_for(worker, sample, class);
    uint64_t time = UNLIKELY(sample_is_total(sample)) ? date_total(worker) : sample->time;
    struct ctf_packet *packet = begin_event(worker, class->id, sample->cpu, time);
    if (trace->dialect->thread_context) {
        output_u32(&packet->data, (uint32_t)sample->tid);
        output_u32(&packet->data, (uint32_t)sample->pid);
    }
    ctf_class_encode(class, worker, sample, &packet->data);
    if (class->alias)
        ctf_packet_repeat_event(packet, class->id + 1);
}

struct output *ctf_begin_side_event(struct worker *worker, const struct side_record *side,
                                    uint32_t id)
{
    return &begin_event(worker, id, side->cpu, side->time)->data;
}

bool ctf_may_be_empty(const struct worker *worker)
{
    const struct ctf_trace *trace = worker->context;
    return !trace->has_packets && !((const struct encoder *)worker->state)->used;
}

/* A loss gets a packet of its own, so that readers can tell between which events it lies. */
static void encode_side_record(struct worker *worker, const struct side_record *side)
{
    const struct ctf_trace *trace = worker->context;
    struct encoder *encoder = worker->state;
    if (side->record.type != PERF_RECORD_LOST) {
        if (trace->dialect->side_record)
            trace->dialect->side_record(worker, side);
    } else if (worker_in_range(worker, side->time, side->cpu)) {
        uint32_t cpu = stream_cpu(side->cpu);
        start_packet(encoder, cpu, stream_time(trace, side->time))->lost = side->lost.count;
        encoder->packet_of_cpu.items[cpu] = 0;
    }
}

static struct error *commit(struct worker *worker)
{
    struct ctf_trace *trace = worker->context;
    const struct ctf_dialect *dialect = trace->dialect;
    struct encoder *encoder = worker->state;
    size_t count = encoder->used;
    encoder->used = 0;
    /* So that the answer does not depend on which batches this worker had before. */
    encoder->space_id = 0;
    encoder->is_32_bit = false;
    for (size_t i = 0; i < count; i++)
        encoder->packet_of_cpu.items[encoder->packets.items[i].cpu] = 0;
    if (!trace->has_packets && dialect->open)
        TRY(dialect->open(dialect->context, worker, &trace->streams,
                          count ? encoder->packets.items : NULL));
    if (count)
        trace->has_packets = true;
    for (size_t i = 0; i < count; i++)
        TRY(ctf_streams_append(&trace->streams, &encoder->packets.items[i]));
    return NULL;
}

static void release(struct worker *worker)
{
    struct encoder *encoder = worker->state;
    vector_for_each (packet, &encoder->packets)
        ctf_packet_deinit(packet);
    vector_deinit(&encoder->packets);
    vector_deinit(&encoder->packet_of_cpu);
    vector_deinit(&encoder->class_of_event);
    table_deinit(&encoder->variants);
}

/* Some losses are only counted, at the end of a recording, without a time or a CPU. */
static struct error *add_unplaced_losses(struct ctf_trace *trace, const struct recording *recording)
{
    struct ctf_streams *streams = &trace->streams;
    uint64_t placed = 0, lost = recording_lost(recording);
    vector_for_each (stream, &streams->list)
        placed += stream->lost;
    if (lost <= placed || !streams->list.count || trace->job->filter->time ||
        trace->job->filter->cpus.count)
        return NULL;
    const struct ctf_stream *first = streams->list.items;
    return ctf_streams_append_loss(streams, (uint32_t)first->key, first->last, lost - placed);
}

static int compare_keys(const void *left, const void *right)
{
    return COMPARE(((const struct u64_entry *)left)->key, ((const struct u64_entry *)right)->key);
}

static struct error *write_metadata(struct ctf_trace *trace, const struct recording_info *info)
{
    describe_events(trace, info);
    /* This ends look-ups in the table. */
    vector_sort(&trace->classes, compare_keys);
    return ctf_metadata_write(trace->folder, trace->dialect, info, &trace->classes);
}

static struct error *check_clock(const struct ctf_trace *trace, const struct recording *recording)
{
    if (trace->job->options->tod && !ctf_has_wall_clock(&recording->info))
        return error_create("%s has no wall-clock time; leave out --tod, or record with -k mono",
                            recording->name);
    return events_require(&recording->info.events, recording->name, LACKS_TIMES, "a trace");
}

static struct error *convert(void *context, struct recording *recording)
{
    struct ctf_trace *trace = context;
    const struct consumer consumer = {.ordered = true,
                                      .context = trace,
                                      .state_size = sizeof(struct encoder),
                                      .filter = trace->job->filter,
                                      .sample = write_event,
                                      .takes_parts = true,
                                      .side_record = encode_side_record,
                                      .commit = commit,
                                      .release = release};
    TRY(check_clock(trace, recording));
    trace->clock_lead = ctf_clock_lead(&recording->info);
    if (trace->dialect->folder && mkdir(trace->folder, 0700))
        return error_system(errno, "cannot create %s", trace->folder);
    TRY(pipeline_run(recording, &consumer, 1));
    TRY(add_unplaced_losses(trace, recording));
    TRY(ctf_streams_close(&trace->streams));
    ctf_warn_of_omissions(recording, &trace->streams);
    return write_metadata(trace, &recording->info);
}

struct error *ctf_trace_write(const struct export_job *job, const struct ctf_dialect *dialect)
{
    AUTO_FREE char *folder =
        xasprintf("%s/%s", job->folder, dialect->folder ? dialect->folder : "");
    struct ctf_trace trace = {job, dialect, folder,
                              .streams = {xasprintf("%s/%s", folder, dialect->stream_prefix)}};
    add_fixed_classes(&trace);
    struct error *error = recordings_for_each(job->recordings, convert, &trace);
    vector_for_each (entry, &trace.classes) {
        ctf_class_deinit(entry->pointer);
        free(entry->pointer);
    }
    table_deinit(&trace.classes);
    vector_deinit(&trace.class_of_event);
    ctf_streams_deinit(&trace.streams);
    return error;
}
