/* One HTML file that holds a recording's profile and the script that explores it. */
#pragma once

#include "analysis/spans/span_choice.h"
#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"

struct web_page_options {
    const struct filter *filter; /* the page holds only what passes; may be NULL */
    const char *title;           /* NULL for the recorded command */
    const string_list *base;     /* the recordings to compare with */
    struct span_choice spans;
    bool no_inline;
    bool arguments; /* it holds the command line of each process */
    bool sources;   /* it holds the source lines that are on its stacks */
};

/* Reads the set's one recording. */
MUST_CHECK struct error *web_page_write(struct recording_set recordings,
                                        const struct web_page_options *options,
                                        struct output *output);
