/* The perf events for a trace through the ring buffers. */
#pragma once

#include "cli/options/record_options.h"
#include "cli/options/trace_options.h"

/* Adds them to `capture`: those of -e's other events come last. A `live` trace also gets every exit
 * call, which tells a thread that a signal interrupted from one that it killed. */
MUST_CHECK struct error *trace_events_prepare(const struct trace_events *events, bool live,
                                              struct capture_options *capture);
/* How many come before those other events. */
size_t trace_events_own_count(const struct trace_events *events);
