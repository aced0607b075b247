/* The one way from recordings to a profile: of their samples, or of their spans. One thread at a
 * time; it must not move. */
#pragma once

#include "analysis/spans/spans.h"

struct profile_loader {
    struct profile profile;
    struct spans spans; /* which fills the profile, if it is of spans */
    /* Of the captures, or where a file does not say, from its first sample to its last. */
    uint64_t duration;   /* their sum */
    uint64_t wall_start; /* the earliest, in nanoseconds since 1970; 0 if unknown */
    /* Set these after profile_loader_init. `plan` chooses the profile's dimensions, once the events
     * of the first recording are known. It may be NULL. */
    recording_user *plan;
    void *context;

    const struct filter *filter;
    bool of_spans, is_planned;
};

/* The choice of every kind of span that a recording has. */
extern const struct span_choice known_spans;

/* `spans` is NULL for samples. `filter` may be NULL. */
void profile_loader_init(struct profile_loader *loader, struct catalog *catalog,
                         const struct filter *filter, const struct span_choice *spans);
void profile_loader_deinit(struct profile_loader *loader);

/* Reads one recording. `context` is the loader, for recordings_for_each. */
recording_user profile_loader_add;
/* The same in two steps. The second may instead be to run its consumer, beside others or live. */
MUST_CHECK struct error *profile_loader_begin(struct profile_loader *loader,
                                              struct recording *recording);
MUST_CHECK struct error *profile_loader_read(struct profile_loader *loader,
                                             struct recording *recording);
struct consumer profile_loader_consumer(struct profile_loader *loader);
