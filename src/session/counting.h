/* Counts events over a workload's runs, or on a target until it ends or a signal comes. */
#pragma once

#include "capture/count/counts.h"
#include "session/session.h"

struct counting_options {
    struct session_options session;
    enum aggregation aggregation;
    uint64_t runs;                        /* 0 for as many as fit before a signal */
    uint64_t interval_ns, interval_count; /* each 0 for none */
    bool unscaled;
    bool unmerged;              /* the units of an uncore PMU stay apart */
    const char *before, *after; /* shell commands around each run; or NULL */
    /* Gets each interval's counts, or else the whole result once. */
    struct error *(*report)(void *context, const struct counts *counts);
    void *context;
};

/* Appends perf's default events. */
MUST_CHECK struct error *counting_add_defaults(event_spec_list *specs, bool system_wide);
/* Appends the events of -d, -dd or -ddd. */
MUST_CHECK struct error *counting_add_details(event_spec_list *specs, int level);

/* The session's status becomes the last run's. */
MUST_CHECK struct error *counting_run(event_spec_list *specs,
                                      const struct counting_options *options);
