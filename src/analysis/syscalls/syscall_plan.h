/* What a replay makes of each of a recording's events. */
#pragma once

#include "analysis/syscalls/syscall_replay.h"
#include "tracepoint/format.h"

enum event_use {
    USE_NONE,
    USE_ENTRY,
    USE_EXIT,
    USE_RUNTIME,
    USE_MAJOR_FAULT,
    USE_MINOR_FAULT,
};

struct event_plan {
    enum event_use use;
    bool printed; /* -e names it */
    const struct trace_field *number, *value;
    /* Set for a call that only gets counted, if its number and result can be loaded as they lie:
     * where those are, and the least size of raw data that holds them. */
    size_t number_at, result_at, plain_size;
    const struct trace_field *arguments[SYSCALL_MOST_ARGUMENTS]; /* one array, or one field each */
    const struct trace_field *strings[SYSCALL_MOST_ARGUMENTS];
};

/* The start of the consumer's context. */
struct syscall_marker {
    const struct syscall_replay_options *options;
    bool lines;
    size_t mark_size;
    bool has_raw_calls; /* so syscalls:sys_enter_X is a tracepoint like any other */
};

struct event_plan syscall_plan_event(const struct syscall_marker *marker,
                                     const struct event_desc *event);
/* Says what was asked for that the recording lacks, and chooses where CPU time comes from. */
MUST_CHECK struct error *syscall_plan_check(const struct syscall_marker *marker,
                                            struct recording *recording, bool *times_by_switches);
