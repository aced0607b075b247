/* Runs the trace that the settings ask for: live, by the best way that works, or from recordings.
 */
#pragma once

#include "cli/options/trace_options.h"

/* `stdout_is_taken` sends the workload's standard output to standard error. If the workload cannot
 * start, there is an error and the invocation has a status. */
MUST_CHECK struct error *trace_capture(const struct trace_settings *settings,
                                       struct invocation *invocation,
                                       struct syscall_collector *collector, bool stdout_is_taken);
