/* An annotation as text and as JSON. Its notes are left to the caller. */
#pragma once

#include "analysis/annotate/annotation.h"
#include "base/json.h"

/* Zeroed is the default. */
struct annotation_style {
    bool show_samples, show_period; /* in place of percentages */
    bool global_percent;            /* shares of the event, not of the function */
    bool percent_of_samples;        /* not of periods */
    bool no_source;
    bool all_lines; /* in the summary, which otherwise has the hottest few */
    bool full_paths;
    bool show_bytes;
    bool colour;
};

void annotation_print(struct output *output, const struct annotation *annotation,
                      const struct annotation_style *style);
void annotation_json(struct json *json, const struct annotation *annotation);
