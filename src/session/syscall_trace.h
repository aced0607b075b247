/* Runs a live trace with BPF or ptrace from start to end, on the calling thread. */
#pragma once

#include "analysis/syscalls/syscall_collector.h"
#include "capture/syscalls/syscall_tracer.h"

struct syscall_trace_request {
    struct syscall_tracer_options tracer;
    const struct target_options *target;
    char **argv; /* the workload, or NULL */
    bool stdout_to_stderr;
    const char *slow_because; /* for the observer */
};

struct syscall_trace_outcome {
    bool attached; /* if not, nothing has run, and another way may be tried */
    int status;    /* the workload's */
};

/* `capture` is CAPTURE_BPF or CAPTURE_PTRACE. A workload that cannot start gives an error and a
 * status. */
MUST_CHECK struct error *syscall_trace_run(enum syscall_capture capture,
                                           const struct syscall_trace_request *request,
                                           struct syscall_collector *collector,
                                           struct warnings *warnings,
                                           struct syscall_trace_outcome *outcome);
