/* The schema of `perf data convert --to-json`, with a sample a line. */
#include <time.h>

#include "analysis/profile/event_choice.h"
#include "event/lacks.h"
#include "export/format.h"
#include "export/names.h"
#include "export/trace_fields.h"

struct converter {
    const struct export_job *job;
    bool has_samples;
};

static void write_headers(struct json *json, const struct recording *recording)
{
    const struct recording_info *info = &recording->info;
    const struct file_header *header = &recording_file(recording)->header;
    char captured[32] = "";
    struct tm parts;
    if (gmtime_r(&(time_t){recording_file(recording)->modified}, &parts))
        strftime(captured, sizeof captured, "%FT%TZ", &parts);
    json_begin_object(json, "headers");
    json_unsigned(json, "header-version", 1);
    json_string(json, "captured-on", captured);
    json_unsigned(json, "data-offset", header->data.offset);
    json_unsigned(json, "data-size", header->data.size);
    json_unsigned(json, "feat-offset", header->data.offset + header->data.size);
    json_string(json, "hostname", info->hostname);
    json_string(json, "os-release", info->os_release);
    json_string(json, "arch", info->arch_name);
    json_string(json, "cpu-desc", info->cpu_description);
    json_string(json, "cpuid", info->cpu_id);
    json_unsigned(json, "nrcpus-online", info->cpus_online);
    json_unsigned(json, "nrcpus-avail", info->cpus_available);
    if (info->wall_reference) {
        json_signed(json, "clockid", info->events.list.items[0]->attr.clockid);
        json_unsigned(json, "clock-time", info->clock_reference);
        json_unsigned(json, "real-time", info->wall_reference);
    }
    json_string(json, "perf-version", info->tool_version);
    json_begin_array(json, "cmdline");
    vector_for_each (word, &info->command_line)
        json_string(json, NULL, *word);
    json_end_array(json);
    json_end_object(json);
}

static void write_frame(struct json *json, struct worker *worker, uint64_t address,
                        struct location_id location)
{
    const char *function = name_cache_function(worker->state, location);
    json_begin_object(json, NULL);
    json_address(json, "ip", address >> 48 == NAMED_FRAME_BASE >> 48 ? 0 : address);
    if (function) {
        json_string(json, "symbol", function);
        json_string(json, "dso", location_object_name(catalog_location(worker->catalog, location)));
    }
    json_end_object(json);
}

static void write_chain(struct json *json, struct worker *worker, const struct sample *sample)
{
    struct chain chain = worker_chain(worker, sample);
    unsigned mode = sample->record.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    bool is_caller = false;
    json_begin_array(json, "callchain");
    for (size_t i = 0; i < chain.words.count; i++) {
        uint64_t address = words_at(chain.words, i, false);
        if (address >= PERF_CONTEXT_MAX)
            mode = address == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                   : address == PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
                                                  : PERF_RECORD_MISC_HYPERVISOR;
        else
            write_frame(json, worker, address,
                        worker_locate(worker, sample, mode, address - is_caller));
        is_caller = address < PERF_CONTEXT_MAX;
    }
    if (!json->needs_comma)
        write_frame(json, worker, sample->ip, worker_location(worker, sample));
    json_end_array(json);
}

static void write_sample(struct worker *worker, const struct sample *sample)
{
    const struct converter *converter = worker->context;
    const char *event = converter->job->options->event;
    if (!event_is_chosen(sample->event, event) || !worker_accepts(worker, sample))
        return;
    struct name_cache *names = worker->state;
    names->catalog = worker->catalog;
    names->write = write_json_name;
    names->no_inline = true;
    struct json json = {&worker->output};
    output_string(json.output, ",\n");
    json_begin_object(&json, NULL);
    json_unsigned(&json, "timestamp", sample->time);
    json_signed(&json, "pid", sample->event->lacks & LACKS_PIDS ? -1 : sample->pid);
    json_signed(&json, "tid", sample->event->lacks & LACKS_TIDS ? -1 : sample->tid);
    if (sample->cpu != NO_CPU)
        json_unsigned(&json, "cpu", sample->cpu);
    json_string(&json, "comm", worker_task(worker, sample)->comm);
    write_chain(&json, worker, sample);
    json_end_object(&json);
}

static struct error *write_batch(struct worker *worker)
{
    struct converter *converter = worker->context;
    if (!worker->output.size)
        return NULL;
    size_t comma = !converter->has_samples;
    converter->has_samples = true;
    output_bytes(converter->job->output, worker->output.data + comma, worker->output.size - comma);
    return output_flush(converter->job->output);
}

static void release(struct worker *worker)
{
    name_cache_deinit(worker->state);
}

static struct error *convert(void *context, struct recording *recording)
{
    struct converter *converter = context;
    const struct export_job *job = converter->job;
    TRY(event_name_check(&recording->info.events, job->options->event));
    size_t sampled = 0;
    vector_for_each (event, &recording->info.events.list)
        sampled += !event_is_dummy(*event);
    if (sampled > 1 && !job->options->event)
        warnings_add(
            job->catalog->warnings, "mixed_events",
            "perf's schema does not say which of the %zu events a sample is of; use 'stint "
            "export jsonl', or 'stint export perf-json --event NAME'",
            sampled);
    struct json json = {job->output};
    json_begin_object(&json, NULL);
    json_unsigned(&json, "linux-perf-json-version", 1);
    write_headers(&json, recording);
    json_begin_array(&json, "samples");
    TRY(pipeline_run(recording,
                     &(struct consumer){.ordered = true,
                                        .context = converter,
                                        .state_size = sizeof(struct name_cache),
                                        .filter = job->filter,
                                        .takes_parts = true,
                                        .sample = write_sample,
                                        .commit = write_batch,
                                        .release = release},
                     1));
    output_string(job->output, "\n]}\n");
    if (!converter->has_samples)
        export_warn_of_emptiness(job);
    return NULL;
}

static struct error *write_perf_json(const struct export_job *job)
{
    return recordings_for_each(job->recordings, convert, &(struct converter){job});
}

const struct export_format perf_json_format = {
    .name = "perf-json",
    .summary = "The JSON of 'perf data convert --to-json'",
    .options = EXPORT_EVENT,
    .write = write_perf_json,
};
