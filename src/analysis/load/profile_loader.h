/* A profile of the samples, or of the spans, of any number of recordings. One thread at a time;
 * it must not move. */
#pragma once

#include "analysis/spans/spans.h"

struct profile_loader {
    struct profile profile;
    uint64_t duration;   /* from the first sample to the last, summed over the recordings */
    uint64_t wall_start; /* the earliest sample in nanoseconds since 1970; 0 if unknown */

    const struct filter *filter;
    bool of_spans;
    struct span_choice choice;
    struct spans spans;
};

/* `of_spans` takes every kind of span that a recording has. */
void profile_loader_init(struct profile_loader *loader, struct catalog *catalog,
                         const struct filter *filter, bool of_spans);
void profile_loader_deinit(struct profile_loader *loader);
/* `context` is the loader, so that this can be handed to whatever opens recordings. */
MUST_CHECK struct error *profile_loader_add(void *context, struct recording *recording);
/* Says how many begins and ends had no partner, if any. */
void spans_warn_of_unmatched(const struct spans *spans);
