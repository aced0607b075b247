/* Groups one event of a profile into a table, whose entries can each be opened as a call tree
 * (tree.h). Views see only these. A table does not change once made, and is safe across threads.
 * It borrows the frame table, and nothing else. */
#pragma once

#include "analysis/profile/paths.h"
#include "analysis/profile/sort_key.h"

typedef VECTOR(uint32_t) row_index_list;

/* The indexes of a profile's rows, in a list for each event. */
typedef VECTOR(row_index_list) rows_by_event;
rows_by_event rows_by_event_list(const struct profile *profile);
void rows_by_event_deinit(rows_by_event *lists);

/* What of a row counts. */
enum measure {
    MEASURE_ALL,
    MEASURE_LATENCY, /* its weight over its parallelism, which the profile must have */
    MEASURE_KERNEL,  /* only samples in the kernel, as shares of all */
    MEASURE_USER,
    MEASURE_COUNT,
};

struct query {
    struct sort_keys keys;
    const struct filter *filter; /* its threads and code; may be NULL */
    bool relative;               /* shares are of what the filter keeps */
    bool children;               /* a sample also counts, once, for each caller's entry */
    enum measure measure;
    size_t max_stack; /* frames kept from the leaf up; 0 for all */
    /* A further test of each row, for views that zoom and hide. May be NULL. */
    bool (*accepts)(void *context, const struct profile_row *row);
    void *context;
    /* The event's rows, from a caller that builds a table for each of many events. May be NULL. */
    const row_index_list *rows;
};

/* The rows that a query looks at, which may include other events'. */
static inline size_t query_row_count(const struct query *query, const struct profile *profile)
{
    return query->rows ? query->rows->count : profile->rows.count;
}

static inline const struct profile_row *query_row(const struct query *query,
                                                  const struct profile *profile, size_t index)
{
    return &profile->rows.items[query->rows ? query->rows->items[index] : index];
}

/* Neighbouring paths that pass through an entry, and the levels of the first and the last of their
 * frames that belong there. A path that the entry has as Self is always alone. */
struct passage {
    uint32_t first, end;
    uint16_t outermost, innermost;
    uint32_t entry;
};

struct entry {
    struct amount self;
    struct amount total;          /* with its children; the same as `self` without them */
    struct statistics *durations; /* of the spans in `self`; else NULL */
    const struct label *labels;   /* one for each key */
    const struct passage *passages;
    uint32_t passage_count;
    uint32_t id;
};

struct profile_table {
    struct query query;
    struct profile_event event;
    const struct frame_table *frames;
    struct amount whole;          /* what shares are of: as in perf, before the filter */
    struct amount shown;          /* after it */
    VECTOR(struct entry) entries; /* the heaviest first */

    path_list paths;
    struct path_link *links;
    struct passage *passages;
    VECTOR(struct interner) path_keys; /* which hold the frames of `paths` */
    struct arena arena;
};

void profile_table_build(struct profile_table *table, const struct profile *profile, uint32_t event,
                         const struct frame_table *frames, const struct query *query);
void profile_table_deinit(struct profile_table *table);

/* Orders entries by their labels alone, which is how ties are broken. */
int entry_compare_labels(const struct profile_table *table, const struct entry *a,
                         const struct entry *b);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}
