/* Spans grouped and ordered: the tables of whole spans, and one for each stage. It borrows the
 * spans, and does not change once made. */
#pragma once

#include "analysis/figure.h"
#include "analysis/profile/query.h"
#include "analysis/spans/spans.h"

typedef VECTOR(const struct entry *) entry_index;

struct span_section {
    /* Their entries are in the order that was asked for, the largest first. */
    struct profile_table finished, open;
    struct profile_table holders; /* empty if the sort keys look at stacks */
    entry_index finished_by_label, open_by_label, holders_by_label;
};

/* One group's entries in the tables of a section. Any may be NULL. */
struct span_group {
    const struct entry *finished, *open, *holders;
};

struct span_report {
    const struct spans *spans;
    struct frame_table frames;
    struct span_section main;
    struct span_section idle; /* waits for something to do, rather than for a lock */
    struct profile_table stages[MOST_STAGES + 1]; /* in the order of their labels */
    size_t stage_count;
};

/* The report must not move. `detail` is of enum frame_detail. */
void span_report_init(struct span_report *report, const struct spans *spans,
                      const struct query *query, unsigned detail, enum figure order);
void span_report_deinit(struct span_report *report);
/* The entries that have the same labels as this one. */
struct span_group span_section_group(const struct span_section *section, const struct entry *entry);
/* The durations of one stage of an entry's spans; NULL if none of them had it. */
const struct statistics *span_report_stage(const struct span_report *report,
                                           const struct entry *entry, size_t stage);
