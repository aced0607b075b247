/* Spans as text and as JSON: a table of durations by group, each with its call tree. */
#pragma once

#include "analysis/spans/span_report.h"
#include "text/report.h"

struct span_style {
    struct report_style report; /* its graph, its limit and whether it is quiet */
    bool histogram;
};

void span_report_print(struct output *output, const struct span_report *report,
                       const struct span_style *style);
/* The members of the document. */
void span_report_json(struct json *json, const struct span_report *report,
                      const struct span_style *style);
