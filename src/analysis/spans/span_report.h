/* Spans grouped and ordered: the table of whole spans, and one for each stage. It borrows the
 * spans, and does not change once made. */
#pragma once

#include "analysis/figure.h"
#include "analysis/profile/query.h"
#include "analysis/spans/spans.h"

struct span_report {
    const struct spans *spans;
    struct frame_table frames;
    struct profile_table
        whole; /* its entries are in the order that was asked for, the largest first */
    struct profile_table stages[MOST_STAGES + 1]; /* theirs are in the order of their labels */
    size_t stage_count;
};

/* The report must not move. `detail` is of enum frame_detail. */
void span_report_init(struct span_report *report, const struct spans *spans,
                      const struct query *query, unsigned detail, enum figure order);
void span_report_deinit(struct span_report *report);
/* The durations of one stage of an entry's spans; NULL if none of them had it. */
const struct statistics *span_report_stage(const struct span_report *report,
                                           const struct entry *entry, size_t stage);
