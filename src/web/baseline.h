/* The recordings that a page is compared with. */
#pragma once

#include "analysis/diff/runs.h"
#include "analysis/slices/slices.h"

struct baseline {
    struct profile_loader of_samples, of_spans;
    struct runs runs;
};

/* Read it before the page's own recording is opened, and into the same catalog. It must not move,
 * and needs baseline_deinit even after a failure. */
MUST_CHECK struct error *baseline_read(struct baseline *baseline, struct recording_set recordings,
                                       const struct filter *filter,
                                       const struct span_choice *choice);
/* Gives the grid a cell for each row of an event that both have, with the mean weight of a run. */
MUST_CHECK struct error *baseline_add(const struct baseline *baseline, struct slices *slices);
void baseline_deinit(struct baseline *baseline);
