/* What the slowest of a recording's spans did, beside what the usual ones did: the wall-clock time
 * inside each of the two sets, by function. */
#pragma once

#include "analysis/narrow/span_times.h"
#include "analysis/profile/frame_table.h"
#include "analysis/profile/profile.h"

#define SLOW_PERCENT 1

enum call_set {
    CALLS_SLOW,
    CALLS_USUAL,
    CALL_SETS,
};

struct slow_row {
    const struct named_frame *frame;
    double time[CALL_SETS]; /* nanoseconds for each call, with the functions below it */
    size_t depth;           /* from the root, in its deepest stack */
};

struct slow_calls {
    struct {
        uint64_t count, shortest, longest;
        double time; /* for each call */
        struct profile profile;
    } sets[CALL_SETS];
    VECTOR(struct slow_row) rows; /* the largest difference first */
    struct frame_table frames;
};

/* Reads the one recording of `input` three times. `calls` must be zeroed. `detail` is of enum
 * frame_detail. */
MUST_CHECK struct error *slow_calls_find(struct slow_calls *calls, struct recording_set input,
                                         const struct span_choice *choice,
                                         const struct filter *filter, uint64_t least_duration,
                                         unsigned detail);
void slow_calls_deinit(struct slow_calls *calls);

static inline double slow_row_difference(const struct slow_row *row)
{
    return row->time[CALLS_SLOW] - row->time[CALLS_USUAL];
}
