/* One ptraced thread: its names, its usage and the call that it is in. stops.c decides when
 * each of these happens. */
#pragma once

#include <signal.h>

#include "capture/inspect/call_reader.h"
#include "capture/inspect/thread_probe.h"
#include "capture/syscalls/ptrace/restart.h"
#include "capture/syscalls/syscall_tracer.h"

enum tracee_phase {
    TRACEE_OUTSIDE,
    TRACEE_INSIDE,
    TRACEE_FOUND,       /* attaching broke its call off, and the kernel will begin it again */
    TRACEE_INTERRUPTED, /* a signal ended its call, and may yet kill it */
};

struct tracee {
    const struct syscall_tracer_setup *setup;
    struct traced_thread thread; /* owns its strings */
    enum tracee_phase phase;
    struct syscall_event call;
    struct restart restart;
    struct event_contents contents;
    struct thread_usage reported;
    bool muted;       /* the workload before its exec, an ignored process, or the trace has ended */
    bool unclaimed;   /* a new task that is kept stopped until its parent reports it */
    int first_status; /* of that stop */
};

struct tracee *tracee_create(const struct syscall_tracer_setup *setup, pid_t tid,
                             uint64_t identity);
void tracee_destroy(struct tracee *tracee);

/* Leaves out what it has used so far. */
void tracee_begin(struct tracee *tracee);
/* Reads its names again, and reports them with its usage. */
void tracee_refresh(struct tracee *tracee);
void tracee_enter(struct tracee *tracee, enum arch arch, int64_t number, const uint64_t *arguments);
/* The call that was broken off has begun again, and still counts as one. */
void tracee_continue_call(struct tracee *tracee);
void tracee_exit(struct tracee *tracee, int64_t result, uint64_t now);
/* Puts it inside a call whose entry was not seen, if that call is chosen. */
void tracee_assume_call(struct tracee *tracee, enum arch arch, int64_t number);
/* The same for the call that it slept in before it was traced, whose arguments are known. */
void tracee_find_in_call(struct tracee *tracee, const struct syscall_event *found);
/* The trace begins inside the workload's execve. The first keeps its arguments for the second. */
void tracee_note_first_exec(struct tracee *tracee, enum arch arch, int64_t number,
                            const uint64_t *arguments);
void tracee_assume_first_exec(struct tracee *tracee, enum arch arch);
/* For a sink that wants signals. Without details, `info` has only the number. */
void tracee_take_signal(struct tracee *tracee, const siginfo_t *info, bool has_details);
/* Reports the call that it is in as unfinished, and mutes it. */
void tracee_end(struct tracee *tracee, bool dying);
