/* An engine is what observes a target: the recorder, counters, or a tracer of system calls. A
 * session (session/session.h) drives it, and does all that is the same for every engine: it starts
 * the command, takes the signals, keeps the time and decides on the end.
 *
 * To add one, fill in this table, open the engine on the session's target, and pass both to
 * session_start. */
#pragma once

#include "base/error.h"

struct engine_kind {
    /* Just before the command is let go. What should count from the start is enabled here, unless
     * its exec enables it. May be NULL. */
    struct error *(*begin)(void *engine);
    /* Lets the command go and waits for its exec. NULL stands for workload_release. */
    struct error *(*release)(void *engine);
    /* Stops or resumes observing; only called for a change. May be NULL for an engine whose session
     * has no control. */
    struct error *(*set_paused)(void *engine, bool paused);
    /* The tick: waits at most `timeout_ns`, or until `wake_fd` is readable, and takes in what has
     * come. Sets `*gone` if it knows that the target has ended. */
    struct error *(*work)(void *engine, int wake_fd, uint64_t timeout_ns, bool *gone);
    /* Stops observing, and hands on the rest. Called once, also after an error from `work`. */
    struct error *(*finish)(void *engine);
    /* After `finish`: waits for `timeout_ns` at most while it serves the threads that cannot run
     * without it, and gives their number. May be NULL if there are never any. */
    size_t (*serve_dependents)(void *engine, uint64_t timeout_ns);
};

struct engine {
    const struct engine_kind *kind;
    void *object;
    bool is_per_cpu; /* it observes only the CPUs that were online when it was opened */
};

/* The wait of an engine that has no descriptor of its own. */
void engine_sleep(int wake_fd, uint64_t timeout_ns);
