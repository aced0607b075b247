/* A profile of the samples, or of the spans, of any number of recordings. One thread at a time;
 * it must not move. */
#pragma once

#include "analysis/spans/spans.h"

struct reading {
    struct profile profile;
    uint64_t duration;   /* from the first sample to the last, summed over the recordings */
    uint64_t wall_start; /* the earliest sample in nanoseconds since 1970; 0 if unknown */

    const struct filter *filter;
    bool of_spans;
    struct span_choice choice;
    struct spans spans;
};

/* `of_spans` takes every kind of span that a recording has. */
void reading_init(struct reading *reading, struct catalog *catalog, const struct filter *filter,
                  bool of_spans);
void reading_deinit(struct reading *reading);
/* `context` is the reading, so that this can be handed to whatever opens recordings. */
MUST_CHECK struct error *reading_add(void *context, struct recording *recording);
/* Says how many begins and ends had no partner, if any. */
void spans_warn_of_unmatched(const struct spans *spans);
