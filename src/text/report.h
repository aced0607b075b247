/* A table as perf's report prints it, and as JSON. */
#pragma once

#include "analysis/profile/sheet.h"
#include "base/json.h"
#include "text/call_graph.h"

struct report_style {
    struct graph_style graph;
    bool show_samples, show_period; /* -n, --show-total-period */
    bool quiet;                     /* no comment lines */
    bool colour;
    const char *separator;  /* -t; NULL aligns the columns */
    const int_list *widths; /* -w, from the first column on; 0 leaves one as it is. May be NULL. */
    double least_percent;   /* --percent-limit */
    size_t most_entries;    /* 0 for all */
};

/* The sheet of one table, with the usual columns. */
void report_sheet_init(struct sheet *sheet, const struct profile_table *table,
                       const struct report_style *style);

void report_print_sheet(struct output *output, const struct sheet *sheet,
                        const struct report_style *style);
void report_print_table(struct output *output, const struct profile_table *table,
                        const struct report_style *style);

/* One element of the "events" array. The sheet has one event, and no hierarchy. */
void report_json_sheet(struct json *json, const struct sheet *sheet,
                       const struct report_style *style);
void report_json_table(struct json *json, const struct profile_table *table,
                       const struct report_style *style);
/* An entry's labels, as members of the open object. */
void report_json_labels(struct json *json, const struct profile_table *table,
                        const struct entry *entry);
/* An array of a chain's function names. */
void report_json_frames(struct json *json, const char *key, const struct profile_table *table,
                        const struct tree_chain *chain);
