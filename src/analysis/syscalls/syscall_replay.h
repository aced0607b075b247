/* Feeds a collector from a recording: a file, or the live rings. */
#pragma once

#include "analysis/syscalls/syscall_collector.h"
#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"
#include "syscall/selection.h"

/* All pointers are needed. */
struct syscall_replay_options {
    const struct syscall_selection *selection;
    const string_list *other_events; /* globs of the events that get lines */
    const struct filter *filter;
    const int_list *ignored_pids;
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
