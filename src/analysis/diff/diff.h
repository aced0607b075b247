/* Two profiles side by side: for each event, a row for each entry that either has. A diff is plain
 * data and does not change once made. It borrows the catalog, and must not move. */
#pragma once

#include "analysis/diff/frame_match.h"
#include "analysis/diff/noise.h"
#include "analysis/diff/turns.h"
#include "analysis/profile/query.h"

enum diff_order {
    DIFF_BY_SIZE,   /* the largest change either way first */
    DIFF_BY_GROWTH, /* from the largest increase to the largest decrease */
    DIFF_BY_RATIO,
};

struct diff_options {
    struct query query; /* with `children`, rows hold totals instead of Self */
    const char *event;  /* NULL for all that both have */
    unsigned detail;    /* of enum frame_detail */
    enum diff_order order;
    double least_percent; /* a row needs this share on one side */
    bool old_only;        /* leave out the rows that are new */
    const struct runs *old_runs, *new_runs;
};

struct diff_row {
    const struct label *labels; /* one for each key; NULL in a total */
    /* For their call trees. NULL on a side that lacks the row. */
    const struct entry *old_entry, *new_entry;
    struct amount old, new; /* the old weight is scaled to as many runs as the new side has */
    double old_percent, new_percent;
    double change; /* of weight */
    double ratio;  /* of weights; infinite for a row that is new, and 0 for one that is gone */
    double margin; /* the largest change that chance explains; 0 if the weights are exact */
    bool is_noise;
    struct spread old_spread, new_spread, steps;
};

struct diff_table {
    struct profile_table old,
        new;               /* `new` has the event, the keys and the frames to print rows with */
    struct diff_row total; /* of what the filter lets through */
    VECTOR(struct diff_row) rows;
    bool assumes_rates; /* it counts samples, and neither side says at what rate */
    double old_resolution, new_resolution; /* the most that one sample counts for in the noise */
};

struct diff {
    VECTOR(struct diff_table *) tables; /* at least one */
    struct noise_model noise;
    turn_list turns;
    enum run_order order;
    struct renamings renamings;
    struct filter
        filter; /* the query's, with both names of what was renamed; owns only those lists */
    struct frame_table frames;
};

/* The profiles share a catalog. Fails if they have no event in common, or
 * count it at different rates. The diff must be zeroed. */
MUST_CHECK struct error *diff_build(struct diff *diff, const struct profile *old,
                                    const struct profile *new, const struct diff_options *options);
/* Whether the filters keep nothing of either side. */
bool diff_is_empty(const struct diff *diff);
void diff_deinit(struct diff *diff);

/* Whether it grew, beyond noise, by more than this percentage of its old weight. */
static inline bool diff_row_exceeds(const struct diff_row *row, double percent)
{
    return !row->is_noise && row->change * 100 > percent * (double)row->old.weight;
}
