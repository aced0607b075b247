/* Reads everything that the page shows in one ordered pass, so that a pipe will do: samples, spans
 * and the states of threads. */
#pragma once

#include "analysis/load/profile_loader.h"
#include "analysis/sched/timeline.h"
#include "web/grid.h"

/* The activity of a thread whose time on a CPU is only known from its samples. */
#define ACTIVITY_SAMPLED ACTIVITY_UNKNOWN

struct page_data {
    struct recording *recording;
    const struct filter *filter;
    struct grid grid;                 /* with the catalog's ids of threads and stacks */
    struct profile_loader of_samples; /* its events have the recording's indexes */
    struct profile_loader of_spans;
    bool has_spans;
    bool states_have_gaps;

    struct span_choice span_choice;
    struct timeline states;
    const struct event_desc *clock;
};

/* `data` is zeroed, and needs page_data_deinit even after a failure. `filter` may be NULL. The
 * spans are lock waits if `locks` is set, and otherwise all known pairs. */
MUST_CHECK struct error *page_data_read(struct page_data *data, struct recording *recording,
                                        const struct filter *filter, bool locks);
void page_data_deinit(struct page_data *data);
