/* jsonl and csv: a row for each sample or span. Both have the same columns, from one table. */
#include "analysis/load/profile_loader.h"
#include "analysis/profile/event_choice.h"
#include "base/escape.h"
#include "event/lacks.h"
#include "export/format.h"
#include "export/names.h"
#include "export/trace_fields.h"

enum column {
    COLUMN_TIME,
    COLUMN_DURATION,
    COLUMN_EVENT,
    COLUMN_NAME,
    COLUMN_HOST,
    COLUMN_FILE,
    COLUMN_COMM,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_CPU,
    COLUMN_PERIOD,
    COLUMN_RESULT,
    COLUMN_FAILED,
    COLUMN_KIND,
    COLUMN_IP,
    COLUMN_SYMBOL,
    COLUMN_OBJECT,
    COLUMN_STACK,
    COLUMN_FIELDS,
    COLUMN_COUNT,
};

enum {
    OF_SAMPLES = 1,
    OF_SPANS = 2,
    OF_BOTH = 3
};

static const struct {
    const char *name;
    unsigned rows;
} columns[COLUMN_COUNT] = {
    [COLUMN_TIME] = {"time_ns", OF_BOTH},     [COLUMN_DURATION] = {"duration_ns", OF_SPANS},
    [COLUMN_EVENT] = {"event", OF_SAMPLES},   [COLUMN_NAME] = {"name", OF_SPANS},
    [COLUMN_HOST] = {"host", OF_BOTH},        [COLUMN_FILE] = {"file", OF_BOTH},
    [COLUMN_COMM] = {"comm", OF_BOTH},        [COLUMN_PID] = {"pid", OF_BOTH},
    [COLUMN_TID] = {"tid", OF_BOTH},          [COLUMN_CPU] = {"cpu", OF_BOTH},
    [COLUMN_PERIOD] = {"period", OF_SAMPLES}, [COLUMN_RESULT] = {"result", OF_SPANS},
    [COLUMN_FAILED] = {"failed", OF_SPANS},   [COLUMN_KIND] = {"kind", OF_SPANS},
    [COLUMN_IP] = {"ip", OF_SAMPLES},         [COLUMN_SYMBOL] = {"sym", OF_BOTH},
    [COLUMN_OBJECT] = {"dso", OF_BOTH},       [COLUMN_STACK] = {"stack", OF_BOTH},
    [COLUMN_FIELDS] = {"fields", OF_SAMPLES},
};

/* One thread's way to write rows. */
struct row_writer {
    bool is_csv;
    struct output *output;
    struct output scratch;
    struct name_cache names;
};

struct rows {
    const struct export_job *job;
    bool is_csv, has_event, has_rows;
    uint64_t time_shift;
    struct error *unknown_event;
    struct profile_loader loader;  /* of spans */
    struct row_writer span_writer; /* spans come one at a time */
};

static void writer_init(struct row_writer *writer, const struct rows *rows, struct output *output)
{
    const struct export_options *options = rows->job->options;
    *writer = (struct row_writer){
        rows->is_csv,
        output,
        OUTPUT_MEMORY,
        {rows->job->catalog, rows->is_csv ? write_folded_name : write_json_name,
         rows->is_csv ? ';' : ',', options->no_inline, options->max_stack},
    };
}

static void writer_deinit(struct row_writer *writer)
{
    output_deinit(&writer->scratch);
    name_cache_deinit(&writer->names);
}

static ALWAYS_INLINE struct output *begin_cell(struct row_writer *writer, enum column column)
{
    struct output *output = writer->output;
    if (!writer->is_csv) {
        output_string(output, column ? ",\"" : "{\"");
        output_string(output, columns[column].name);
        output_string(output, "\":");
    } else if (column) {
        output_char(output, ',');
    }
    return output;
}

static void end_row(struct row_writer *writer)
{
    output_string(writer->output, writer->is_csv ? "\n" : "}\n");
}

/* Moves the scratch text, which has no control characters, into a CSV cell. */
static void quote_scratch(struct row_writer *writer)
{
    quote_cell(writer->output, output_as_string(&writer->scratch));
    writer->scratch.size = 0;
}

/* NULL is null, or an empty cell. */
static ALWAYS_INLINE void put_text(struct row_writer *writer, enum column column, const char *text)
{
    struct output *output = begin_cell(writer, column);
    if (!text) {
        output_string(output, writer->is_csv ? "" : "null");
    } else if (writer->is_csv) {
        escape_text(&writer->scratch, text);
        quote_scratch(writer);
    } else {
        write_json_name(output, text);
    }
}

/* The kernel's -1 stands for none. */
static ALWAYS_INLINE void put_id(struct row_writer *writer, enum column column, int32_t id)
{
    if (id == -1)
        put_text(writer, column, NULL);
    else
        output_signed(begin_cell(writer, column), id, 0);
}

static void put_thread(struct row_writer *writer, struct thread_id id, uint32_t cpu, unsigned lacks)
{
    const struct catalog *catalog = writer->names.catalog;
    const struct thread *thread = catalog_thread(catalog, id);
    put_text(writer, COLUMN_HOST, catalog_name(catalog, thread->host));
    put_text(writer, COLUMN_FILE, catalog_name(catalog, thread->file));
    put_text(writer, COLUMN_COMM, lacks & LACKS_COMMS ? NULL : catalog_name(catalog, thread->comm));
    put_id(writer, COLUMN_PID, lacks & LACKS_PIDS ? -1 : thread->pid);
    put_id(writer, COLUMN_TID, lacks & LACKS_TIDS ? -1 : thread->tid);
    put_id(writer, COLUMN_CPU, (int32_t)cpu);
}

static void put_code(struct row_writer *writer, struct stack_id id)
{
    const struct catalog *catalog = writer->names.catalog;
    struct stack stack = catalog_stack(catalog, id);
    const struct location *own = catalog_location(catalog, stack.own);
    put_text(writer, COLUMN_SYMBOL, name_cache_function(&writer->names, stack.own));
    put_text(writer, COLUMN_OBJECT, own->image ? location_object_name(own) : NULL);
    struct output *output = begin_cell(writer, COLUMN_STACK);
    output_string(output, writer->is_csv ? "" : "[");
    if (stack.has_chain)
        name_cache_write_stack(&writer->names, id, writer->is_csv ? &writer->scratch : output);
    if (writer->is_csv)
        quote_scratch(writer);
    else
        output_char(output, ']');
}

static void put_address(struct row_writer *writer, const struct sample *sample)
{
    if (sample->event->lacks & LACKS_ADDRESSES) {
        put_text(writer, COLUMN_IP, NULL);
        return;
    }
    struct output *output = begin_cell(writer, COLUMN_IP);
    output_string(output, writer->is_csv ? "0x" : "\"0x");
    output_hex(output, sample->ip, 0);
    output_string(output, writer->is_csv ? "" : "\"");
}

static void put_fields(struct row_writer *writer, const struct sample *sample)
{
    struct output *output = begin_cell(writer, COLUMN_FIELDS);
    struct json json = {writer->is_csv ? &writer->scratch : output};
    json_begin_object(&json, NULL);
    json_trace_fields(&json, sample);
    json_end_object(&json);
    if (writer->is_csv)
        quote_scratch(writer);
}

static void write_sample(struct worker *worker, const struct sample *sample)
{
    const struct rows *rows = worker->context;
    struct row_writer *writer = worker->state;
    const char *event = rows->job->options->event;
    if (!event_is_chosen(sample->event, event) || !worker_accepts(worker, sample))
        return;
    if (!writer->output)
        writer_init(writer, rows, &worker->output);
    if (sample_has(sample, PERF_SAMPLE_TIME) && !sample_is_total(sample))
        output_unsigned(begin_cell(writer, COLUMN_TIME), sample->time + rows->time_shift, 0);
    else
        put_text(writer, COLUMN_TIME, NULL);
    put_text(writer, COLUMN_EVENT, event_whole_name(sample->event));
    put_thread(writer, worker_task(worker, sample)->thread, sample->cpu, sample->event->lacks);
    output_unsigned(begin_cell(writer, COLUMN_PERIOD), sample->period, 0);
    put_address(writer, sample);
    put_code(writer, worker_stack(worker, sample));
    put_fields(writer, sample);
    end_row(writer);
}

static void write_span(void *context, const struct span *span)
{
    struct rows *rows = context;
    struct row_writer *writer = &rows->span_writer;
    const struct profile *profile = &rows->loader.profile;
    output_unsigned(begin_cell(writer, COLUMN_TIME), span->start + rows->time_shift, 0);
    output_unsigned(begin_cell(writer, COLUMN_DURATION), span->duration, 0);
    put_text(writer, COLUMN_NAME, catalog_name(profile->catalog, span->key.name));
    put_thread(writer, span->key.thread, span->key.cpu, 0);
    output_signed(begin_cell(writer, COLUMN_RESULT), span->result, 0);
    output_string(begin_cell(writer, COLUMN_FAILED), span->failed ? "true" : "false");
    /* The kind is the only field that these spans can have. */
    const char *kind = profile->fields.count
                           ? catalog_name(profile->catalog, profile_field(profile, &span->key, 0))
                           : "";
    put_text(writer, COLUMN_KIND, *kind ? kind : NULL);
    put_code(writer, span->key.stack);
    end_row(writer);
    rows->has_rows = true;
}

static struct error *write_batch(struct worker *worker)
{
    struct rows *rows = worker->context;
    rows->has_rows |= worker->output.size > 0;
    output_bytes(rows->job->output, worker->output.data, worker->output.size);
    return output_flush(rows->job->output);
}

static void release(struct worker *worker)
{
    writer_deinit(worker->state);
}

static struct error *write_recording(void *context, struct recording *recording)
{
    struct rows *rows = context;
    const struct export_job *job = rows->job;
    const struct recording_info *info = &recording->info;
    if (job->options->tod && !info->wall_reference)
        return error_create("%s does not say what the wall-clock time was; record with -k "
                            "CLOCK_MONOTONIC, or leave out --tod",
                            recording->name);
    rows->time_shift = job->options->tod ? info->wall_reference - info->clock_reference : 0;
    if (job->options->spans)
        return profile_loader_add(&rows->loader, recording);
    struct error *unknown = event_name_check(&info->events, job->options->event);
    rows->has_event |= !unknown;
    rows->unknown_event = error_first(rows->unknown_event, unknown);
    if (unknown)
        return NULL;
    return pipeline_run(recording,
                        &(struct consumer){.ordered = true,
                                           .context = rows,
                                           .state_size = sizeof(struct row_writer),
                                           .filter = job->filter,
                                           .sample = write_sample,
                                           .takes_parts = true,
                                           .commit = write_batch,
                                           .release = release},
                        1);
}

static void rows_deinit(struct rows *rows)
{
    writer_deinit(&rows->span_writer);
    profile_loader_deinit(&rows->loader);
    error_destroy(rows->unknown_event);
}

static struct error *write_rows(const struct export_job *job, bool is_csv)
{
    bool of_spans = job->options->spans;
    CLEANUP(rows_deinit) struct rows rows = {job, is_csv, .has_event = of_spans};
    job->catalog->loads_kernel_early = true;
    profile_loader_init(&rows.loader, job->catalog, job->filter, of_spans ? &known_spans : NULL);
    rows.loader.spans.each = write_span;
    rows.loader.spans.context = &rows;
    writer_init(&rows.span_writer, &rows, job->output);
    for (enum column column = 0; is_csv && column < COLUMN_COUNT; column++) {
        if (columns[column].rows & (of_spans ? OF_SPANS : OF_SAMPLES))
            put_text(&rows.span_writer, column, columns[column].name);
    }
    output_string(job->output, is_csv ? "\n" : "");
    TRY(recordings_for_each(job->recordings, write_recording, &rows));
    if (!rows.has_event)
        return TAKE(rows.unknown_event);
    spans_warn_of_unmatched(&rows.loader.spans);
    if (!rows.has_rows)
        export_warn_of_emptiness(job);
    return NULL;
}

static struct error *write_jsonl(const struct export_job *job)
{
    return write_rows(job, false);
}

static struct error *write_csv(const struct export_job *job)
{
    return write_rows(job, true);
}

#define ROW_OPTIONS                                                                                \
    (EXPORT_EVENT | EXPORT_WEIGHT | EXPORT_SPANS | EXPORT_NO_INLINE | EXPORT_MAX_STACK | EXPORT_TOD)

const struct export_format jsonl_format = {
    .name = "jsonl",
    .summary = "A JSON object a line for each sample or span, for DuckDB, ClickHouse and Spark",
    .merges = true,
    .options = ROW_OPTIONS,
    .write = write_jsonl,
};

const struct export_format csv_format = {
    .name = "csv",
    .summary = "The same rows with commas, for databases and spreadsheets",
    .merges = true,
    .options = ROW_OPTIONS,
    .write = write_csv,
};
