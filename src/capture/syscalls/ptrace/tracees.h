/* The state of the ptrace tracer, and its table of threads. */
#pragma once

#include <sys/ptrace.h>

#include "base/table.h"
#include "capture/syscalls/ptrace/tracee.h"

enum detaching {
    DETACHING_NONE,
    DETACHING_LEADERS,
    DETACHING_ALL,
};

struct syscall_tracer {
    struct syscall_tracer_setup setup;
    u64_table tracees; /* by tid */
    uint64_t last_identity;
    size_t unclaimed;
    uint64_t next_deadline; /* no restarted call times out before this */
    unsigned options;
    bool filtered;   /* by seccomp: the chosen calls would fail without us, so we cannot detach */
    bool held;       /* the workload has not reached its exec */
    bool has_let_go; /* of a thread that ran a privileged program, which may still be running */
    bool finished;
    enum detaching detaching;
};

static inline long ptrace_request(enum __ptrace_request what, pid_t tid, uintptr_t data)
{
    return ptrace(what, tid, NULL, (void *)data);
}

/* Whether it is to be detached at its next stop. */
static inline bool tracee_is_leaving(const struct syscall_tracer *tracer,
                                     const struct tracee *tracee)
{
    return tracer->detaching == DETACHING_ALL ||
           (tracer->detaching == DETACHING_LEADERS && tracee->thread.tid == tracee->thread.pid);
}

/* NULL if it is not traced. */
struct tracee *tracees_find(const struct syscall_tracer *tracer, pid_t tid);
struct tracee *tracees_add(struct syscall_tracer *tracer, pid_t tid);
/* Frees it. */
void tracees_remove(struct syscall_tracer *tracer, struct tracee *tracee);
