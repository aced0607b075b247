/* Finds the events of a recording or a profile that a typed name means. */
#pragma once

#include "analysis/profile/profile.h"
#include "event/core_types.h"

/* Whether `typed` is NULL, or means this event alone or with its other core types. */
bool event_is_chosen(const struct event_desc *event, const char *typed);
/* Fails, listing the events, unless one of them matches. Accepts a NULL `typed`. */
MUST_CHECK struct error *event_name_check(const struct event_table *events, const char *typed);

/* The indexes of the events that have rows. With `typed`, only those that it names, and an error if
 * the profile has no such event. */
MUST_CHECK struct error *profile_list_events(const struct profile *profile, const char *typed,
                                             int_list *events);
/* The same, with those that were recorded and never happened. */
MUST_CHECK struct error *profile_list_recorded_events(const struct profile *profile,
                                                      const char *typed, int_list *events);
/* The first that has rows, with a warning that names the others. -1 if there is none. */
MUST_CHECK struct error *profile_pick_event(const struct profile *profile, const char *typed,
                                            int *event);
/* Whether they are the same, or one is pprof's name for the other. */
bool event_names_agree(const char *a, const char *b);
/* For each event of `other`, the index of the same event in `profile`, or -1. One with rows goes
 * first. The caller frees the array. */
int *profile_find_counterparts(const struct profile *profile, const struct profile *other,
                               bool needs_rows);
