/* The two ways of tracing system calls that do not go through perf events: BPF and ptrace. A
 * tracer is used from the thread that opened it, and calls its sink from there. */
#pragma once

#include "base/warnings.h"
#include "capture/target/target.h"
#include "syscall/event.h"
#include "syscall/selection.h"

struct syscall_tracer_options {
    const struct syscall_selection *selection;
    bool percentiles, cgroups;
    bool paths;            /* tallies are for each file and socket */
    uint16_t payload;      /* how many bytes of the program's data a line shows */
    bool usage;            /* CPU time and page faults */
    uint64_t buffer_bytes; /* for lines on their way out of the kernel; 0 for the default */
    const int_list *ignored_pids;
    bool seccomp_filter; /* for ptrace: stop the workload and its children only at chosen calls */
};

/* All of it is borrowed until `destroy`. */
struct syscall_tracer_setup {
    const struct syscall_tracer_options *options;
    const struct syscall_sink *sink;
    const struct target *target;
    struct workload *workload; /* held, or with a pid of 0 */
    struct warnings *warnings;
};

struct syscall_tracer;

struct syscall_tracer_kind {
    /* Fills in what the workload must do before its exec; NULL if nothing. The caller frees the
     * context. */
    void (*prepare)(const struct syscall_tracer_options *options,
                    struct workload_options *workload);
    /* Attaches. If it fails, another kind may be tried with a new workload. */
    struct error *(*open)(const struct syscall_tracer_setup *setup, struct syscall_tracer **tracer);
    /* Releases the workload. */
    struct error *(*start)(struct syscall_tracer *tracer);
    /* Traces until `wake_fd` is readable, for about `timeout_ns` at most. True if it knows that
     * nothing is left to trace. */
    bool (*run)(struct syscall_tracer *tracer, int wake_fd, uint64_t timeout_ns);
    /* How many threads it is tracing. */
    size_t (*count_threads)(const struct syscall_tracer *tracer);
    /* Brings the sink's tallies and usage up to now. */
    void (*collect)(struct syscall_tracer *tracer);
    /* Hands on the rest, with the calls that are still unfinished, warns of any loss, and lets go
     * of the threads that can run without it. */
    void (*finish)(struct syscall_tracer *tracer);
    /* As in struct engine_kind; may be NULL. `destroy` kills those that are left. */
    size_t (*serve_dependents)(struct syscall_tracer *tracer, uint64_t timeout_ns);
    void (*destroy)(struct syscall_tracer *tracer);
};

extern const struct syscall_tracer_kind bpf_tracer_kind, ptrace_tracer_kind;
