/* The browser of a profile: of samples for report and top, and of spans. */
#pragma once

#include "analysis/spans/span_report.h"
#include "text/report.h"
#include "tui/browser.h"

/* All of it is borrowed. */
struct profile_view {
    const struct profile *profile;
    const struct frame_table *frames;
    struct query query;
    const struct report_style *style;
    uint64_t unmatched_begins, unmatched_ends; /* of spans */
    enum figure order;                         /* at the start; zero is by weight */
    const char *scope;                         /* what part of a recording it is; may be NULL */
    /* sliced_bindings and what they read, or all zero. */
    const struct binding *bindings;
    struct recording_set recordings;
    const struct filter *filter;
    const struct span_choice *spans;
};

MUST_CHECK struct error *profile_browse(const struct browser_options *options,
                                        const struct profile_view *view);
