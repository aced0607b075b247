/* The columns of a report, and the order of its lines: what --sort and -F ask for. */
#pragma once

#include "analysis/profile/query.h"

enum sheet_value {
    SHEET_KEY,
    SHEET_TOTAL, /* a share, with children */
    SHEET_SELF,  /* a share */
    SHEET_SAMPLES,
    SHEET_PERIOD,
};

struct sheet_column {
    enum sheet_value value;
    enum measure measure;
    size_t key;
};

#define MOST_SHEET_COLUMNS (MOST_SORT_KEYS + 8)

struct sheet_columns {
    struct sheet_column items[MOST_SHEET_COLUMNS];
    size_t count;
};

struct sheet_plan {
    struct sheet_columns shown;
    /* Keys ascend and figures descend. Empty for the order of a table, the heaviest first. */
    struct sheet_columns order;
    enum measure lead; /* of the call chains, and of `least_percent` */
    /* A hierarchy has a level for each of these numbers of keys. The last is all of them. */
    size_t level_ends[MOST_SORT_KEYS];
    size_t level_count; /* 0 for a flat list */
    double least_percent;
    size_t most_lines; /* 0 for all */
};

struct sheet_request {
    /* Lists of keys and figures, or NULL. After a + they add to the usual ones. */
    const char *sort, *fields;
    const char *usual_keys, *last_key; /* the second may be NULL */
    bool latency, cpu_modes, samples, period, hierarchy;
};

/* Also fills the query's keys, and turns on the profile's dimensions. The query's `children` says
 * what is usual, and becomes what the columns need. */
MUST_CHECK struct error *sheet_plan_parse(struct sheet_plan *plan,
                                          const struct sheet_request *request, struct query *query,
                                          struct profile *profile,
                                          const struct event_table *events);
/* The usual figures of the request, and the keys that the query has. */
struct sheet_plan sheet_plan_usual(const struct sheet_request *request, const struct query *query);
bool sheet_plan_measures(const struct sheet_plan *plan, enum measure measure);
