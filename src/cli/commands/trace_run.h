/* Runs the trace that the settings ask for: live, or from recordings. */
#pragma once

#include "cli/options/trace_options.h"
#include "tui/feed.h"

/* Where the collector's view shows the trace: set one of the first two. */
struct trace_display {
    struct output *output;
    struct feed *feed;
    bool interrupted; /* afterwards: a signal asked for the end */
};

MUST_CHECK struct error *trace_run(const struct trace_settings *settings,
                                   struct invocation *invocation,
                                   struct syscall_collector *collector,
                                   struct trace_display *display);
