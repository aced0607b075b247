/* Hides the wake-ups that tracing causes. Attaching, detaching and, in a traced thread only, an
 * ignored signal make the calls of waiting_calls.h fail with EINTR. Their result is changed to the
 * kernel's own "restart unless a handler runs", so an EINTR that a handled signal causes stays.
 *
 * The kernel begins such a call with its whole timeout again. So that it still ends on time, the
 * tracer interrupts it at its first deadline, and it is given the result of a timeout. */
#pragma once

#include "capture/syscalls/ptrace/registers.h"

enum restart_phase {
    RESTART_NONE,
    RESTART_ARRANGED, /* the result has been changed */
    RESTART_RUNNING,  /* the call has begun again */
    RESTART_DECLINED, /* job control has ended the call, as it would have without us */
};

/* One for each thread. In any phase but the first, the thread must stop at its calls. */
struct restart {
    enum restart_phase phase;
    struct returning_call call;
    uint64_t stack_pointer; /* tells the same call from one that a handler makes */
    uint64_t began;         /* 0 if the entry was not seen */
    uint64_t deadline;      /* 0 if there is none */
    int64_t timeout_result;
    unsigned unexplained; /* interruptions in a row for which no signal was seen */
};

/* Where a thread has stopped. */
struct stop_place {
    pid_t tid;
    enum arch arch;
    uint64_t stack_pointer;
};

/* True if the call is the one that was broken off. */
bool restart_on_entry(struct restart *restart, struct stop_place place, int64_t number,
                      const uint64_t *arguments);
/* Gives the result to report. */
int64_t restart_on_exit(struct restart *restart, struct stop_place place, int64_t result);
/* At the stop for a signal, or for PTRACE_INTERRUPT. */
void restart_on_wake(struct restart *restart, struct stop_place place, bool by_signal);
void restart_on_job_stop(struct restart *restart, pid_t tid);
/* Interrupts the call if its deadline has come. Gives the moment at which to call this again. */
uint64_t restart_enforce_deadline(const struct restart *restart, pid_t tid, uint64_t now);
