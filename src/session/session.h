/* The life of every capture, whatever engine observes it (capture/target/engine.h):
 *
 *     session_create      takes over the signals
 *     session_prepare     forks the command and holds it, and finds the target
 *                         the caller opens an engine on that target
 *     session_start       lets the command go
 *     session_run         ticks until the end, then finishes the engine; on any one thread
 *     session_wait        stays until the command has ended, and gives its status
 *
 * The steps from session_prepare on may be repeated, for another run or another engine. */
#pragma once

#include "base/warnings.h"
#include "capture/target/engine.h"
#include "capture/target/target.h"
#include "session/control.h"

/* All of it is borrowed for the session's life. */
struct session_options {
    const struct target_options *target;
    char **argv;           /* the command; NULL, or empty, for none */
    bool stdout_to_stderr; /* our standard output carries data, so the command's must not */
    struct control_options control;
    uint64_t timeout_ns; /* 0 for none; it counts from the end of a delay */
    bool keeps_usr2;     /* for session_take_switch_request */
    struct warnings *warnings;
    /* Tells the user at once why stint has not returned. */
    void (*notify)(void *context, const char *message);
    void *notify_context;
    /* Where the command's exit status goes: 128 + N after a signal, 127 or 126 if it cannot start.
     */
    int *status;
};

/* Why a capture ended. The reasons from END_CLOSED_PIPE on also end the command. */
enum session_end {
    END_NONE,
    END_COMMAND_EXITED,
    END_SIGNAL,
    END_FAILURE,
    END_CLOSED_PIPE,
    END_MAX_SIZE,
    END_MAX_EVENTS,
    END_TIMEOUT,
    END_STOP_COMMAND,
    END_VIEW_CLOSED,
    END_TARGET_EXITED,
};

struct session;

/* Call it before there is any thread that does not block signals. */
MUST_CHECK struct error *session_create(const struct session_options *options,
                                        struct session **session);
void session_destroy(struct session *session);
DEFINE_DESTROYP(session)

/* `workload` says what the command must do before its exec, and may be NULL. */
MUST_CHECK struct error *session_prepare(struct session *session,
                                         const struct workload_options *workload);
struct target *session_target(struct session *session);
/* Its pid is 0 if there is no command. */
struct workload *session_workload(struct session *session);

/* After an error there is nothing to run or to wait for. */
MUST_CHECK struct error *session_start(struct session *session, struct engine engine);
MUST_CHECK struct error *session_run(struct session *session);
/* `error` is what the capture failed with, or NULL, and is returned. */
MUST_CHECK struct error *session_wait(struct session *session, struct error *error);

/* These may be called on any thread. The first reason for an end stands. */
void session_stop(struct session *session, enum session_end reason);
/* For a failure with this errno, which may be 0. */
void session_fail(struct session *session, int number);
/* Whether SIGUSR2 or the command `snapshot` has come since the last call. */
bool session_take_switch_request(struct session *session);

/* Whether a signal or the command `stop` has asked for the end, even if the command worked on. */
bool session_was_interrupted(const struct session *session);
/* Gives the signals back early, for a view that stays open after the capture. */
void session_release_signals(struct session *session);
