/* Waits for a capture's end: SIGINT, SIGTERM or SIGHUP, the workload's exit, or the target's. */
#pragma once

#include <signal.h>

#include "capture/target/target.h"

struct stop {
    int fd; /* readable when stop_check has news; for callers with a poll of their own */
    struct workload *workload;
    const struct target *target;
    int signal;     /* the one that ended the capture, or 0 */
    bool requested; /* SIGUSR2 came; the caller clears it */
    bool done;
    bool from_terminal;    /* so the workload got `signal` too */
    unsigned signal_count; /* how many have asked for the end */
    bool active;
    sigset_t previous_mask;
};

/* Takes over those signals, SIGCHLD and SIGUSR2 until stop_deinit. Call it before any thread that
 * does not block them exists. `workload` may be NULL. */
MUST_CHECK struct error *stop_init(struct stop *stop, struct workload *workload,
                                   const struct target *target);
/* Turns to another workload and target, for the next of several runs. */
void stop_watch(struct stop *stop, struct workload *workload, const struct target *target);
/* Whether the capture should end. Never blocks; call it at least every 100 ms for -p and -t. */
bool stop_check(struct stop *stop);
/* The same, waiting up to `timeout_ns` for it. SIGUSR2 also ends the wait. */
bool stop_wait(struct stop *stop, uint64_t timeout_ns);
/* The exit status to pass on. A workload that still runs is first sent the signal that ended the
 * capture (unless the terminal already did) or SIGTERM, and is waited for; a second signal, or a
 * few seconds, ends the wait. 0 without a workload. */
int stop_finish_workload(struct stop *stop);
void stop_deinit(struct stop *stop);
/* Whether a signal has ended any capture of this process. */
bool stop_signal_came(void);
