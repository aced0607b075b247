#include "syscall/event.h"

struct syscall_tally syscall_event_tally(const struct syscall_event *event)
{
    struct syscall_tally tally = {
        .arch = event->arch,
        .number = event->number,
        .events = (uint64_t)event->entered + event->exited,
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
    }
    if (sink->line && passes)
        sink->line(sink->context, thread, event);
}
