#include "syscall/event.h"

#include "syscall/decode.h"

struct syscall_tally syscall_event_tally(const struct syscall_event *event)
{
    struct syscall_tally tally = {
        .arch = event->arch,
        .number = event->number,
        .events = (uint64_t)event->entered + event->exited,
        .path = event->paths[0],
        .bytes = event->bytes,
    };
    if (event->entered && event->exited) {
        tally.error = syscall_errno(event->result);
        tally.bucket = histogram_bucket(event->end - event->start);
        statistics_add(&tally.durations, event->end - event->start, tally.error);
    } else {
        tally.unfinished = 1;
    }
    return tally;
}

void syscall_sink_deliver(const struct syscall_sink *sink, const struct traced_thread *thread,
                          const struct syscall_event *event)
{
    bool passes =
        syscall_filter_passes(&sink->filter, event->end - event->start, syscall_event_errno(event));
    if (sink->tally && (passes || sink->line)) {
        struct syscall_tally tally = syscall_event_tally(event);
        sink->tally(sink->context, thread, &tally);
        tally.path = event->paths[1];
        tally.is_echo = true;
        if (tally.path)
            sink->tally(sink->context, thread, &tally);
    }
    if (sink->line && passes)
        sink->line(sink->context, thread, event);
}

void syscall_sink_signal(const struct syscall_sink *sink, const struct traced_thread *thread,
                         uint64_t time, struct bytes info)
{
    AUTO_OUTPUT struct output name = OUTPUT_MEMORY;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    syscall_decode_signal(info, &name, &text);
    sink->signal(sink->context, thread,
                 &(struct traced_event){time, output_as_string(&name), output_as_string(&text)});
}
