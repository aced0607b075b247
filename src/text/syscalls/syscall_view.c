#include "text/syscalls/syscall_view.h"

#include "syscall/contents.h"
#include "syscall/decode.h"

#define FLUSH_BYTES (32 << 10)

const char *syscall_capture_name(enum syscall_capture capture)
{
    static const char *const names[] = {"auto", "bpf", "rings", "ptrace", "file"};
    return names[capture];
}

static void begin(void *context, const struct syscall_collector *collector,
                  UNUSED const char *slow_because)
{
    struct syscall_view *view = context;
    view->style.origin = view->options.absolute_times ? 0 : collector->start;
    view->style.names = !view->options.hide_names;
}

static struct json begin_document(struct syscall_view *view, const char *type)
{
    struct json json = json_begin_document(view->output);
    json_string(&json, "type", type);
    return json;
}

/* The warnings go into the summary alone, and not into each of a million lines. */
static void end_part(struct json *json)
{
    json_end_document(json, &(struct warnings){0});
}

/* Counts a line, and says whether more are wanted. */
static bool end_line(struct syscall_view *view)
{
    /* Before the buffer fills by itself, so that the program's own output cannot split a line. */
    if (view->output->size > FLUSH_BYTES)
        error_discard(output_flush(view->output));
    return ++view->lines != view->options.most_lines && !view->output->failure;
}

static bool write_line(void *context, const struct traced_thread *thread,
                       const struct syscall_event *event)
{
    struct syscall_view *view = context;
    if (view->options.json) {
        struct json json = begin_document(view, "call");
        syscall_line_json(&view->style, thread, event, &json);
        end_part(&json);
    } else {
        syscall_line_print(&view->style, thread, event, view->output);
    }
    const struct syscall *call = syscall_of_event(event);
    for (unsigned i = 0; i < call->argument_count; i++) {
        if (contents_find(event->contents, i).bytes.data)
            ++*(call->arguments[i].kind == SYSCALL_FD ? &view->descriptors : &view->strings);
    }
    return end_line(view);
}

static bool write_event(void *context, const struct traced_thread *thread,
                        const struct traced_event *event)
{
    struct syscall_view *view = context;
    if (view->options.json) {
        struct json json = begin_document(view, "event");
        syscall_line_json_event(&view->style, thread, event, &json);
        end_part(&json);
    } else {
        syscall_line_print_event(&view->style, thread, event, view->output);
    }
    return end_line(view);
}

static double seconds_since(uint64_t start, uint64_t moment)
{
    return (double)(moment - start) / (double)NS_PER_SECOND;
}

static void write_interval(void *context, const struct syscall_collector *collector,
                           struct interval span)
{
    struct syscall_view *view = context;
    CLEANUP(syscall_report_deinit) struct syscall_report report;
    syscall_report_build(&report, &collector->recent, &view->options.query);
    if (view->options.json) {
        struct json json = begin_document(view, "interval");
        json_unsigned(&json, "from_ns", span.from - collector->start);
        json_unsigned(&json, "until_ns", span.until - collector->start);
        syscall_table_json(&report, &view->options.table, &json);
        end_part(&json);
    } else {
        output_printf(view->output, "\n Interval from %.3f to %.3f s:\n\n",
                      seconds_since(collector->start, span.from),
                      seconds_since(collector->start, span.until));
        syscall_table_print(&report, &view->options.table, view->output);
    }
}

static void write_summary(void *context, const struct syscall_collector *collector)
{
    struct syscall_view *view = context;
    if (collector->options.summary) {
        CLEANUP(syscall_report_deinit) struct syscall_report report;
        syscall_report_build(&report, &collector->whole, &view->options.query);
        if (view->options.json) {
            struct json json = begin_document(view, "summary");
            json_string(&json, "capture", syscall_capture_name(collector->capture));
            syscall_table_json(&report, &view->options.table, &json);
            json_end_document(&json, view->warnings);
        } else {
            output_string(view->output, "\n Summary of events:\n\n");
            syscall_table_print(&report, &view->options.table, view->output);
        }
    } else if (view->options.json && view->warnings->list.count) {
        struct json json = begin_document(view, "warnings");
        json_end_document(&json, view->warnings);
    }
    error_discard(output_flush(view->output));
}

/* A failed write is remembered, so the caller's last flush reports it. */
static bool flush(void *context)
{
    return !error_discard(output_flush(((struct syscall_view *)context)->output));
}

struct syscall_observer syscall_view_observer(struct syscall_view *view)
{
    return (struct syscall_observer){
        .context = view,
        .begin = begin,
        .line = view->options.lines ? write_line : NULL,
        .event = write_event,
        .interval = write_interval,
        .idle = flush,
        .end = write_summary,
    };
}
