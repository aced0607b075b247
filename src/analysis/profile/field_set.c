#include "analysis/profile/field_set.h"

#include "base/parse.h"
#include "event/waker.h"
#include "pipeline/stacks/frames.h"
#include "tracepoint/format.h"

const struct trace_field *field_find(const struct event_desc *event, const char *name)
{
    if (!event->format)
        return NULL;
    const char *dot = strrchr(name, '.');
    if (!dot)
        return trace_format_field(event->format, name);
    AUTO_FREE char *wanted = xstrndup(name, (size_t)(dot - name));
    AUTO_FREE char *whole = xasprintf("%s:%s", event->format->system, event->format->name);
    bool matches = !strcmp(wanted, whole) || !strcmp(wanted, event->format->name) ||
                   !strcmp(wanted, event->name);
    return matches ? trace_format_field(event->format, dot + 1) : NULL;
}

struct naming {
    struct worker *worker;
    const struct sample *sample;
};

static const char *name_kernel_address(void *context, uint64_t address, uint64_t *offset)
{
    const struct naming *naming = context;
    const struct location *location =
        catalog_location(naming->worker->catalog, worker_locate(naming->worker, naming->sample,
                                                                PERF_RECORD_MISC_KERNEL, address));
    struct frame frame = location_function(location);
    *offset = location->offset - frame.start;
    return frame.function;
}

void worker_print_trace(struct worker *worker, const struct sample *sample, struct output *output)
{
    struct naming naming = {worker, sample};
    if (sample->event->format && sample->event == sample->layout)
        trace_format_print(sample->event->format, sample->raw,
                           &(struct trace_symbolizer){name_kernel_address, &naming}, output);
}

static void print_waker(const struct sample *sample, struct output *output)
{
    struct waker waker;
    struct words chain;
    if (!sample_waker(sample, &waker, &chain))
        output_string(output,
                      sample_state(sample) == STATE_OFF_CPU ? WAKER_UNKNOWN : "[not blocked]");
    else if (waker.kind == WAKER_THREAD)
        output_printf(output, "%s:%d", waker.comm, waker.tid);
    else
        output_string(output, waker.kind == WAKER_TIMER ? "[timer]" : "[interrupt]");
}

static void print_command_line(struct worker *worker, const struct sample *sample,
                               struct output *output)
{
    const struct task_ref *task = worker_task(worker, sample);
    /* A command's first samples come just before the record of its exec. */
    const char *line = machine_command_line(
        task->space
            ?: machine_task(worker->recording->machine, task->pid, task->tid, task->valid.until)
                   .space);
    if (line)
        output_string(output, line);
    else
        output_printf(output, "%s " WORDS_UNKNOWN, task->comm);
}

static const struct trace_field **
fields_of(struct field_reader *reader, const struct event_desc *event, const string_list *names)
{
    vector_extend(&reader->bound, (size_t)event->index + 1);
    vector_extend(&reader->fields, ((size_t)event->index + 1) * names->count);
    const struct trace_field **fields = reader->fields.items + event->index * names->count;
    for (size_t i = 0; !reader->bound.items[event->index] && i < names->count; i++)
        fields[i] = field_find(event, names->items[i]);
    reader->bound.items[event->index] = true;
    return fields;
}

static uint32_t add_set(struct catalog *catalog, const char *texts, size_t count,
                        struct interner *sets)
{
    AUTO_FREE struct name_id *names = xcalloc(count, sizeof *names);
    for (size_t i = 0; i < count; i++, texts += strlen(texts) + 1)
        names[i] = catalog_add_name(catalog, texts);
    return interner_add_shared(sets, names, count * sizeof *names);
}

uint32_t field_reader_read(struct field_reader *reader, struct worker *worker,
                           const struct sample *sample, struct profile *profile)
{
    const string_list *names = &profile->fields;
    const struct trace_field **fields = fields_of(reader, sample->event, names);
    reader->scratch.fd = -1;
    reader->scratch.size = 0;
    for (size_t i = 0; i < names->count; i++) {
        if (fields[i] && sample->event == sample->layout)
            trace_field_print(fields[i], sample->raw, &reader->scratch);
        else if (!strcmp(names->items[i], FIELD_TRACE))
            worker_print_trace(worker, sample, &reader->scratch);
        else if (!strcmp(names->items[i], FIELD_WAKER))
            print_waker(sample, &reader->scratch);
        else if (!strcmp(names->items[i], FIELD_COMMAND_LINE))
            print_command_line(worker, sample, &reader->scratch);
        output_char(&reader->scratch, '\0');
    }
    uint32_t seen = interner_add(&reader->seen, reader->scratch.data, reader->scratch.size);
    if (seen == reader->set_of_seen.count)
        vector_push(&reader->set_of_seen, add_set(worker->catalog, reader->scratch.data,
                                                  names->count, &profile->field_sets));
    return reader->set_of_seen.items[seen];
}

void field_reader_deinit(struct field_reader *reader)
{
    vector_deinit(&reader->fields);
    vector_deinit(&reader->bound);
    output_deinit(&reader->scratch);
    interner_deinit(&reader->seen);
    vector_deinit(&reader->set_of_seen);
}
