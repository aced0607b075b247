/* What a trace is of, and the perf events that give it through the ring buffers. */
#pragma once

#include "base/choice.h"
#include "capture/sample/sampling.h"
#include "syscall/selection.h"

enum fault_kinds {
    FAULTS_MAJOR = 1,
    FAULTS_MINOR = 2,
};

struct other_event {
    char *text;
    const char *filter; /* or NULL */
};

/* What to trace. */
struct trace_events {
    struct syscall_selection selection;
    VECTOR(struct other_event) others; /* tracepoints and other perf events */
    size_t latest;                     /* the first of `others` that the last -e gave */
    enum choice syscalls;
    unsigned faults;
    bool sched;
};

void trace_events_deinit(struct trace_events *events);

/* Adds the perf events for it, with `others` last. A `live` trace also gets every exit
 * call, which tells a thread that a signal interrupted from one that it killed. */
MUST_CHECK struct error *trace_events_prepare(const struct trace_events *events, bool live,
                                              event_spec_list *specs,
                                              struct sampling_options *sampling);
/* How many come before those other events. */
size_t trace_events_own_count(const struct trace_events *events);
