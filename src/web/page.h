/* One HTML file that holds a recording's profile and the script that explores it. */
#pragma once

#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"

struct web_page_options {
    const struct filter *filter; /* the page holds only what passes; may be NULL */
    const char *title;           /* NULL for the recorded command */
    bool no_inline;
    bool locks; /* the spans are lock waits, not all known pairs */
};

/* Reads the recording. */
MUST_CHECK struct error *web_page_write(struct recording *recording,
                                        const struct web_page_options *options,
                                        struct output *output);
