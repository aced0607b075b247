/* A command that is forked and held before its exec, so that it can be attached to first. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* In nanoseconds. Recordings hold this layout. */
struct cpu_time {
    uint64_t user, system;
};

struct workload {
    pid_t pid; /* 0 when there is none */
    const char *name;
    int release_fd, failure_fd;
    bool released, reaped;
    /* Once reaped: its exit status, 128 + N for a signal, 127 or 126 if it could not start. */
    int status;
    int signal; /* that killed it, or 0 */
    struct cpu_time
        cpu_time;    /* once reaped: its own, and that of the children that it waited for */
    bool is_ptraced; /* only the tracer may wait for it, or one of its stops would go missing */
};

struct workload_options {
    bool stdout_to_stderr; /* our standard output carries data */
    /* Runs in the child, between its release and the exec. Only async-signal-safe calls. */
    void (*before_exec)(void *context);
    void *context;
};

/* The child gets the signal mask, dispositions and file limit that stint started with. It exits
 * without running anything if stint dies first. `options` may be NULL. */
MUST_CHECK struct error *workload_prepare(struct workload *workload, char **argv,
                                          const struct workload_options *options);
/* Lets it go and waits for the exec. If that fails the child is reaped, and `status` is set. */
MUST_CHECK struct error *workload_release(struct workload *workload);
/* The first half of workload_release, for a tracer that must serve the child until its exec. */
void workload_let_go(struct workload *workload);
/* Whether it has ended. Waits for that if `block`. */
bool workload_reap(struct workload *workload, bool block);
/* For a tracer whose own wait has taken its end. */
void workload_note_end(struct workload *workload, int wait_status);
/* Ends a child that was never released. One that runs is left running. */
void workload_deinit(struct workload *workload);
