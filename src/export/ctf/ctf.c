/* CTF with the names and fields of `perf data convert --to-ctf`. */
#include "export/ctf/ctf_trace.h"

enum side_class {
    SIDE_COMM,
    SIDE_EXIT,
    SIDE_FORK,
    SIDE_MMAP,
    SIDE_MMAP2,
    SIDE_CLASS_COUNT,
};

#define TASK_FIELDS                                                                                \
    {"pid", CTF_U32}, {"ppid", CTF_U32}, {"tid", CTF_U32}, {"ptid", CTF_U32},                      \
    {                                                                                              \
        "time", CTF_U64                                                                            \
    }
#define MAPPING_FIELDS                                                                             \
    {"pid", CTF_U32}, {"tid", CTF_U32}, {"start", CTF_HEX64},                                      \
    {                                                                                              \
        "filename", CTF_TEXT                                                                       \
    }

static const struct ctf_fixed_class side_classes[SIDE_CLASS_COUNT + 1] = {
    [SIDE_COMM] = {"perf_comm", {{"pid", CTF_U32}, {"tid", CTF_U32}, {"comm", CTF_TEXT}}},
    [SIDE_EXIT] = {"perf_exit", {TASK_FIELDS}},
    [SIDE_FORK] = {"perf_fork", {TASK_FIELDS}},
    [SIDE_MMAP] = {"perf_mmap", {MAPPING_FIELDS}},
    [SIDE_MMAP2] = {"perf_mmap2", {MAPPING_FIELDS}},
};

static void describe(struct ctf_class *class, UNUSED const struct recording_info *info,
                     const struct event_desc *event, UNUSED uint32_t variant)
{
    class->name = arena_string(&class->arena, event->name);
    ctf_class_add_sample_fields(class, event);
    ctf_class_add_chain(class, event);
    if (!event_has_fields(event))
        return;
    for (size_t i = 0; event->format && i < event->format->field_count; i++)
        ctf_class_add(class, ctf_field_of(&event->format->fields[i]));
    if (!event->format)
        ctf_class_add(class, (struct ctf_field){"raw_data", CTF_HEX32, CTF_SEQUENCE,
                                                .length_name = "raw_len"});
}

static enum side_class class_of(uint32_t type)
{
    static const uint32_t types[] = {[SIDE_COMM] = PERF_RECORD_COMM,
                                     [SIDE_EXIT] = PERF_RECORD_EXIT,
                                     [SIDE_FORK] = PERF_RECORD_FORK,
                                     [SIDE_MMAP] = PERF_RECORD_MMAP,
                                     [SIDE_MMAP2] = PERF_RECORD_MMAP2};
    enum side_class class = 0;
    while (class < SIDE_CLASS_COUNT && types[class] != type)
        class ++;
    return class;
}

/* A fork or an exit has a time of its own, after its four ids. */
static uint64_t task_time(const struct worker *worker, const struct side_record *side)
{
    size_t place = RECORD_HEADER_SIZE + 4 * sizeof(uint32_t);
    return side->record.size >= place + 8
               ? load_u64(side->record.data + place, worker->recording->info.events.swap)
               : 0;
}

static void encode_side_record(struct worker *worker, const struct side_record *side)
{
    enum side_class class = class_of(side->record.type);
    if (class == SIDE_CLASS_COUNT || !worker_in_range(worker, side->time, side->cpu) ||
        !worker_task_at(worker, side->subject_pid, side->subject_tid, side->moment)->accepted)
        return;
    struct output *output = ctf_begin_side_event(worker, side, class);
    output_u32(output, (uint32_t)side->subject_pid);
    if (class == SIDE_EXIT || class == SIDE_FORK) {
        output_u32(output, (uint32_t)side->parent.pid);
        output_u32(output, (uint32_t)side->subject_tid);
        output_u32(output, (uint32_t)side->parent.tid);
        output_u64(output, task_time(worker, side));
        return;
    }
    output_u32(output, (uint32_t)side->subject_tid);
    if (class != SIDE_COMM)
        output_u64(output, side->mmap.start);
    const char *text = class == SIDE_COMM ? side->comm : side->mmap.path;
    ctf_encode_text(output, text, strlen(text));
}

static struct error *write_ctf(const struct export_job *job)
{
    bool all = job->options->all;
    const struct ctf_dialect dialect = {.stream_prefix = "perf_stream_",
                                        .clock = "perf_clock",
                                        .host_key = "host",
                                        .release_key = "release",
                                        .environment = "\ttracer_name = \"perf\";\n",
                                        .fixed = all ? side_classes : NULL,
                                        .describe = describe,
                                        .side_record = all ? encode_side_record : NULL};
    return ctf_trace_write(job, &dialect);
}

const struct export_format ctf_format = {
    .name = "ctf",
    .summary = "A CTF trace with perf's names, for babeltrace2 and Trace Compass",
    .shape = EXPORT_FOLDER,
    .options = EXPORT_ALL | EXPORT_TOD,
    .write = write_ctf,
};
