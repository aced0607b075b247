/* A profile of the samples, or of the spans, of any number of recordings, and the choice of one of
 * its events. One thread at a time; it must not move. */
#pragma once

#include "analysis/spans.h"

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

/* Whether `typed` is the name, with or without its modifiers: cpu-clock means cpu-clock:u too. */
bool event_name_matches(const char *name, const char *typed);
/* Fails, listing the events, unless one of them matches. Accepts a NULL `typed`. */
MUST_CHECK struct error *event_name_check(const struct event_table *events, const char *typed);

/* The indexes of the events that have rows. With `typed`, only those that it names, and an error if
 * the profile has no such event. */
MUST_CHECK struct error *profile_list_events(const struct profile *profile, const char *typed,
                                             int_list *events);
/* The first of those, with a warning that names the others. -1 if there is none. */
MUST_CHECK struct error *profile_pick_event(const struct profile *profile, const char *typed,
                                            int *event);
/* The index of the event with rows that is the same as one of another profile, or -1. */
int profile_find_counterpart(const struct profile *profile, const struct profile_event *event);
