/* The options that shape a report, for every command that prints one. */
#pragma once

#include "cli/options/command.h"
#include "text/report.h"

struct report_options {
    const char *sort;
    enum choice children, inlines;
    uint64_t max_stack;
    const char *graph; /* the value of -g */
    int_list widths;
    struct report_style style; /* complete after report_options_settle */
};

/* Over a struct report_options: -g, --max-stack and --inline; and those of the table. */
extern const struct option graph_option_rows[];
extern const struct option table_option_rows[];

/* Completes `style` from the configuration and the flags. Callers come first by default only where
 * `children` is true, as in perf. */
MUST_CHECK struct error *report_options_settle(struct report_options *options, bool children,
                                               const struct invocation *invocation);
/* What the frame table has to look up, as enum frame_detail. */
unsigned report_options_detail(const struct report_options *options, const struct query *query);
