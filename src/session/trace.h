/* A live trace of system calls, by the first way that can attach: BPF, the ring buffers, ptrace. */
#pragma once

#include "analysis/syscalls/syscall_replay.h"
#include "capture/syscalls/syscall_tracer.h"
#include "session/session.h"
#include "session/trace_events.h"

struct trace_request {
    enum syscall_capture way; /* CAPTURE_AUTO takes the first that works */
    bool avoids_bpf;
    const struct target_options *target;
    const struct trace_events *events;
    struct syscall_tracer_options tracer; /* for BPF and ptrace */
    /* For the rings. */
    struct sampling_options sampling;
    struct syscall_replay_options replay;
    struct image_options images;
    char **command_line;
    /* What the collector's view writes to; NULL for the terminal view. */
    struct output *output;
    struct warnings *warnings;
};

/* Returns when the trace and the session's command have ended. */
MUST_CHECK struct error *trace_live(struct session *session, const struct trace_request *request,
                                    struct syscall_collector *collector);
