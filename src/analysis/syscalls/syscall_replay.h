/* Feeds a collector from a recording: a file, or the live rings. */
#pragma once

#include "analysis/syscalls/syscall_collector.h"
#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"
#include "syscall/selection.h"

/* A thread that was asleep in a call when a live capture began. */
struct sleeper {
    pid_t pid, tid;
    enum arch arch;
    int64_t number;
    char *name; /* owned; NULL if it has gone */
};

typedef VECTOR(struct sleeper) sleeper_list;

void sleeper_list_deinit(sleeper_list *sleepers);

/* All pointers but `sleepers` are needed. */
struct syscall_replay_options {
    const struct syscall_selection *selection;
    const string_list *other_events; /* globs of the events that get lines */
    const struct filter *filter;
    const int_list *ignored_pids;
    const sleeper_list *sleepers;
    bool syscalls, runtime, major_faults, minor_faults, cgroups;
    bool stacks, kernel_frames;
    uint64_t most_frames, fewest_frames; /* 0 for no limit */
};

/* For a file it calls syscall_collector_begin; for live rings the caller has. Gives the time of the
 * last event. The observer's `line`, `event` and `interval` may run on any thread, one at a time.
 */
MUST_CHECK struct error *syscall_replay(struct recording *recording,
                                        const struct syscall_replay_options *options,
                                        struct syscall_collector *collector, uint64_t *end);
