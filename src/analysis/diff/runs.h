/* The recordings on one side of a comparison: how many runs they are, which of them failed, and at
 * what rates they were sampled. A zeroed one is empty. */
#pragma once

#include "analysis/load/profile_loader.h"

struct runs {
    struct profile_loader *loader; /* set it before runs_add */
    size_t count;
    string_list failures; /* a sentence for each run that failed or is incomplete */
    size_t unverified;    /* how many came from tools that keep no exit status */
    /* Of the runs that were attached: the files whose target ended, with a status that only its
     * parent knows; and how many ran on, for how long in all. */
    string_list ended;
    size_t ran_on;
    uint64_t watched_ns;
    VECTOR(uint64_t) starts; /* of each run, in nanoseconds since 1970; 0 if it does not say */

    u64_table by_file; /* the index of each file's run */
    u64_table rates;   /* by the name of an event */
    bool has_pieces;
};

/* Reads one recording into the loader. `context` is the runs, for recordings_for_each. */
recording_user runs_add;
/* The same for a recording that the caller has read. */
void runs_note(struct runs *runs, const struct recording *recording);
void runs_deinit(struct runs *runs);

/* Which run a row of the loader's profile came from. */
size_t runs_index_of(const struct runs *runs, const struct profile_row *row);

/* Samples without periods all weigh the same, so their sums can be compared only with others that
 * were taken at the same rate. Fails where they are known not to be, and sets `*is_assumed` where
 * neither side says. */
MUST_CHECK struct error *runs_check_rates(const struct runs *old, const char *old_event,
                                          const struct runs *new, const char *new_event,
                                          bool *is_assumed);
