#include "analysis/profile/descriptor_field.h"

#include "syscall/contents.h"
#include "syscall/copy_plan.h"
#include "syscall/decode.h"
#include "tracepoint/format.h"

bool event_has_descriptor_field(const struct event_desc *event)
{
    const struct trace_format *format = event->format;
    return format && !strcmp(format->name, "sys_enter") && !strcmp(format->system, "raw_syscalls");
}

static struct syscall_event entry_of(struct worker *worker, const struct sample *sample)
{
    const struct trace_field *number = trace_format_field(sample->event->format, "id");
    const struct trace_field *arguments = trace_format_field(sample->event->format, "args");
    struct syscall_event entry = {worker->recording->info.arch, -1, .entered = true};
    if (!number || !arguments)
        return entry;
    if (address_space_is_32_bit(worker_task(worker, sample)->space))
        entry.arch = syscall_compat_arch(entry.arch) ?: entry.arch;
    entry.number = (int32_t)trace_field_integer(number, sample->raw, 0);
    for (unsigned i = 0; i < SYSCALL_MOST_ARGUMENTS; i++)
        entry.arguments[i] = trace_field_integer(arguments, sample->raw, i);
    entry.contents = contents_decode(sample->raw);
    return entry;
}

void print_descriptor_field(const struct field_source *source, struct output *output)
{
    const struct sample *sample = source->sample;
    if (sample->event != sample->layout || !event_has_descriptor_field(sample->event))
        return;
    struct syscall_event entry = entry_of(source->worker, sample);
    const struct syscall *call = syscall_of_event(&entry);
    int index = syscall_first_descriptor(call);
    if (index < 0 || (int32_t)entry.arguments[index] < 0 ||
        !syscall_argument_is_shown(call, &entry, (unsigned)index)) {
        output_string(output, NO_DESCRIPTOR);
        return;
    }
    struct piece path = contents_find(entry.contents, (unsigned)index);
    output_signed(output, (int32_t)entry.arguments[index], 0);
    if (path.bytes.data)
        output_printf(output, "<%s%.*s>", path.head.is_cut ? "..." : "", (int)path.bytes.size,
                      (const char *)path.bytes.data);
}
