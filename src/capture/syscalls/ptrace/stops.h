/* Waits for the stops of traced threads, acts on each, and lets the thread go on. */
#pragma once

#include "base/parallel.h"
#include "capture/syscalls/ptrace/tracees.h"

#define STOPS_POLL_NS (20 * NS_PER_MS)

/* `flags` are waitpid's. False if there was no news. */
bool stops_serve_one(struct syscall_tracer *tracer, int flags);
/* Serves stops until `end`, which is at most STOPS_POLL_NS away, or until the workload or every
 * tracee has ended. */
void stops_serve_briefly(struct syscall_tracer *tracer, uint64_t end);
/* Serves stops until no tracee is left, or the time is up. */
void stops_serve_until_gone(struct syscall_tracer *tracer, uint64_t timeout_ns);
/* Lets the new tasks go on that wait for a parent which may never report them. */
void stops_claim_all(struct syscall_tracer *tracer);
