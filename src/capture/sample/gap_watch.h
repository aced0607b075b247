/* Checks a capture against the kernel's account of its target, and writes into it what it lacks:
 * time that was not sampled, time in the kernel that could not be, and the recorder's warnings. One
 * thread. */
#pragma once

#include "capture/sample/unsampled.h"

/* Set the first part, and call gap_watch_begin. It must not move. */
struct gap_watch {
    struct task_log tasks; /* its target, workload and warnings */
    bool user_only;        /* the kernel was left out, for want of privilege */
    bool follows_switches; /* which give the time in the kernel and in brief tasks exactly */
    bool is_saved;         /* else the warnings reach the user by themselves */
    uint64_t whole_since;  /* when it began, if one file has it all; a pause makes it 0 */

    struct unsampled unsampled;
    struct cpu_time latest;                  /* of the account */
    struct cpu_time at_resume, before_pause; /* the account then, and what had been observed */
    uint64_t reading_due, make_up_due;
    size_t warnings_seen;
};

/* When the events start to count. */
void gap_watch_begin(struct gap_watch *watch, const struct event_table *events);
/* What the target does in a pause is not missing. */
void gap_watch_set_paused(struct gap_watch *watch, bool paused);
/* All records from before `time` have been drained, and `lost` were not. */
void gap_watch_tick(struct gap_watch *watch, uint64_t time, uint64_t lost, struct output *records);
void gap_watch_finish(struct gap_watch *watch, uint64_t time, uint64_t lost,
                      struct output *records);
void gap_watch_deinit(struct gap_watch *watch);
