#include "text/syscalls/syscall_line.h"

#include "base/escape.h"
#include "syscall/decode.h"

#define CALL_WIDTH 69
#define STACK_INDENT 39

/* Rounded to microseconds, and `width` columns in all. */
static void print_milliseconds(uint64_t nanoseconds, int width, struct output *output)
{
    uint64_t microseconds = nanoseconds / 1000 + (nanoseconds % 1000 >= 500);
    output_fixed(output, microseconds, 1000, width - 4, 3);
}

static uint64_t since_origin(const struct syscall_line_style *style, uint64_t time)
{
    return time - MIN(time, style->origin);
}

/* Either number may be NULL. */
static void begin_line(const struct syscall_line_style *style, const struct traced_thread *thread,
                       const uint64_t *time, const uint64_t *duration, struct output *output)
{
    if (time)
        print_milliseconds(since_origin(style, *time), 10, output);
    else
        output_string(output, "         ?");
    output_string(output, " (");
    if (duration)
        print_milliseconds(*duration, 6, output);
    output_string(output, duration ? " ms): " : "         ): ");
    if (style->names) {
        escape_text(output, thread->name);
        output_char(output, '/');
    }
    output_signed(output, thread->tid, 0);
    output_char(output, ' ');
}

static void print_stack(struct traced_stack stack, struct output *output)
{
    for (size_t i = 0; i < stack.count; i++) {
        const struct traced_frame *frame = &stack.frames[i];
        output_repeat(output, ' ', STACK_INDENT);
        if (frame->function)
            escape_text(output, frame->function);
        else
            output_printf(output, "[%#" PRIx64 "]", frame->offset);
        if (frame->object) {
            output_string(output, " (");
            escape_text(output, frame->object);
            output_char(output, ')');
        }
        output_char(output, '\n');
    }
}

void syscall_line_print_event(const struct syscall_line_style *style,
                              const struct traced_thread *thread, const struct traced_event *event,
                              struct output *output)
{
    begin_line(style, thread, &event->time, NULL, output);
    escape_text(output, event->name);
    output_string(output, event->text);
    output_char(output, '\n');
    print_stack(event->stack, output);
}

void syscall_line_print_call(const struct syscall_event *event, struct output *output)
{
    const struct syscall *call = syscall_of_event(event);
    char label[SYSCALL_LABEL_SIZE];
    output_string(output, syscall_label(event->arch, event->number, label));
    output_char(output, '(');
    const char *separator = "";
    for (unsigned i = 0; i < call->argument_count; i++) {
        if (!syscall_argument_is_shown(call, event, i))
            continue;
        output_string(output, separator);
        output_string(output, call->arguments[i].name);
        output_string(output, ": ");
        syscall_decode_argument(call, event, i, output);
        separator = ", ";
    }
    output_char(output, ')');
}

void syscall_line_print(const struct syscall_line_style *style, const struct traced_thread *thread,
                        const struct syscall_event *event, struct output *output)
{
    const struct syscall *call = syscall_of_event(event);
    uint64_t duration = event->end - event->start;
    begin_line(style, thread, event->entered ? &event->start : NULL,
               event->entered && event->exited ? &duration : NULL, output);
    uint64_t start = output->flushed + output->size;
    if (!event->entered)
        output_string(output, " ... [continued]: ");
    syscall_line_print_call(event, output);
    output_repeat(output, ' ', CALL_WIDTH - (long)(output->flushed + output->size - start));
    output_string(output, " = ");
    syscall_decode_result(call, event, output);
    output_char(output, '\n');
    print_stack(event->stack, output);
}

static void json_thread(const struct traced_thread *thread, struct json *json)
{
    json_string(json, "comm", thread->name);
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
}

static void json_stack(struct traced_stack stack, struct json *json)
{
    if (!stack.count)
        return;
    json_begin_array(json, "stack");
    for (size_t i = 0; i < stack.count; i++) {
        json_begin_object(json, NULL);
        json_string(json, "function", stack.frames[i].function);
        json_string(json, "object", stack.frames[i].object);
        json_unsigned(json, "offset", stack.frames[i].offset);
        json_end_object(json);
    }
    json_end_array(json);
}

void syscall_line_json_event(const struct syscall_line_style *style,
                             const struct traced_thread *thread, const struct traced_event *event,
                             struct json *json)
{
    json_thread(thread, json);
    json_string(json, "name", event->name);
    json_unsigned(json, "time_ns", since_origin(style, event->time));
    json_string(json, "text", event->text + (*event->text == ' '));
    json_stack(event->stack, json);
}

static void json_arguments(const struct syscall *call, const struct syscall_event *event,
                           struct json *json)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    json_begin_object(json, "arguments");
    for (unsigned i = 0; i < call->argument_count; i++) {
        if (!syscall_argument_is_shown(call, event, i))
            continue;
        text.size = 0;
        syscall_decode_argument(call, event, i, &text);
        json_string(json, call->arguments[i].name, output_as_string(&text));
    }
    json_end_object(json);
}

void syscall_line_json_call(const struct syscall_event *event, struct json *json)
{
    char label[SYSCALL_LABEL_SIZE];
    json_string(json, "name", syscall_label(event->arch, event->number, label));
    if (event->entered || event->was_found)
        json_arguments(syscall_of_event(event), event, json);
}

void syscall_line_json(const struct syscall_line_style *style, const struct traced_thread *thread,
                       const struct syscall_event *event, struct json *json)
{
    json_thread(thread, json);
    syscall_line_json_call(event, json);
    if (event->entered)
        json_unsigned(json, "time_ns", since_origin(style, event->start));
    if (event->entered && event->exited)
        json_unsigned(json, "duration_ns", event->end - event->start);
    if (event->exited)
        json_signed(json, "result", event->result);
    if (syscall_event_errno(event))
        json_string(json, "errno", errno_name(event->arch, syscall_event_errno(event)));
    json_stack(event->stack, json);
}
