/* CTF as LTTng's kernel tracer writes it, with a state dump of the threads that already ran. */
#include "export/ctf/ctf_trace.h"
#include "export/ctf/lttng_events.h"

/* A recording does not say whether a thread was running or waiting. */
#define STATUS_UNKNOWN 0

enum dump_class {
    DUMP_START,
    DUMP_THREAD,
    DUMP_END,
};

static const struct ctf_fixed_class dump_classes[] = {
    [DUMP_START] = {"lttng_statedump_start"},
    [DUMP_THREAD] = {"lttng_statedump_process_state",
                     {{"tid", CTF_S32},
                      {"pid", CTF_S32},
                      {"ppid", CTF_S32},
                      {"status", CTF_S32},
                      {"name", CTF_TEXT}}},
    [DUMP_END] = {"lttng_statedump_end"},
    {0},
};

/* What a side record says of a thread; and added up, what is known of one. */
struct dumped_thread {
    uint64_t key; /* the tid */
    uint32_t type;
    int32_t pid, parent;
    const char *name;
};

typedef TABLE(struct dumped_thread) thread_table;

static void note_thread(struct worker *worker, const struct side_record *side)
{
    uint32_t type = side->record.type;
    if ((type != PERF_RECORD_COMM && type != PERF_RECORD_FORK && type != PERF_RECORD_EXIT) ||
        side->subject_tid <= 0 || !ctf_may_be_empty(worker))
        return;
    const struct task_ref *task =
        worker_task_at(worker, side->subject_pid, side->subject_tid, side->moment);
    struct dumped_thread news = {(uint64_t)side->subject_tid, type, side->subject_pid,
                                 type == PERF_RECORD_FORK ? side->parent.pid : 0, task->comm};
    if (task->accepted)
        output_bytes(&worker->output, &news, sizeof news);
}

static void take_news(thread_table *threads, const struct output *output)
{
    for (size_t at = 0; at < output->size; at += sizeof(struct dumped_thread)) {
        struct dumped_thread news;
        memcpy(&news, output->data + at, sizeof news);
        struct dumped_thread *thread = table_get(threads, &news.key);
        news.parent = news.type == PERF_RECORD_FORK ? news.parent : thread->parent;
        *thread = news;
    }
}

static void begin_dump_event(struct ctf_packet *packet, enum dump_class class, int32_t tid,
                             int32_t pid)
{
    ctf_packet_begin_event(packet, class, packet->first);
    output_u32(&packet->data, (uint32_t)tid);
    output_u32(&packet->data, (uint32_t)pid);
}

/* The dump has the time of the first event, so that it does not stretch the trace. */
static struct error *dump_threads(void *context, struct worker *worker, struct ctf_streams *streams,
                                  const struct ctf_packet *first)
{
    thread_table *threads = context;
    take_news(threads, &worker->output);
    if (!first)
        return NULL;
    CLEANUP(ctf_packet_deinit) struct ctf_packet packet = {0};
    ctf_packet_start(&packet, first->cpu, first->first);
    begin_dump_event(&packet, DUMP_START, -1, -1);
    vector_for_each (thread, threads) {
        if (thread->type == PERF_RECORD_EXIT)
            continue;
        const int32_t fields[] = {(int32_t)thread->key, thread->pid, thread->parent,
                                  STATUS_UNKNOWN};
        begin_dump_event(&packet, DUMP_THREAD, (int32_t)thread->key, thread->pid);
        output_bytes(&packet.data, fields, sizeof fields);
        ctf_encode_text(&packet.data, thread->name, strlen(thread->name));
    }
    begin_dump_event(&packet, DUMP_END, -1, -1);
    return ctf_streams_append(streams, &packet);
}

static struct error *write_lttng(const struct export_job *job)
{
    AUTO_TABLE thread_table threads = {0};
    const struct ctf_dialect dialect = {.folder = "kernel",
                                        .stream_prefix = "channel0_",
                                        .clock = "monotonic",
                                        .host_key = "hostname",
                                        .release_key = "kernel_release",
                                        .environment = "\ttracer_name = \"lttng-modules\";\n"
                                                       "\ttracer_major = 2;\n"
                                                       "\ttracer_minor = 10;\n"
                                                       "\ttracer_patchlevel = 0;\n",
                                        .underscores = true,
                                        .thread_context = true,
                                        .fixed = dump_classes,
                                        .describe = lttng_describe,
                                        .choose_variant = lttng_choose_call,
                                        .side_record = note_thread,
                                        .open = dump_threads,
                                        .context = &threads};
    return ctf_trace_write(job, &dialect);
}

const struct export_format lttng_format = {
    .name = "lttng",
    .summary = "A CTF trace with LTTng's names, for the kernel analyses of Trace Compass",
    .shape = EXPORT_FOLDER,
    .options = EXPORT_TOD,
    .write = write_lttng,
};
