/* The figures that describe a set of durations: the columns of tables, and what they sort by. */
#pragma once

#include "base/statistics.h"

enum figure {
    FIGURE_TOTAL,
    FIGURE_COUNT,
    FIGURE_AVERAGE,
    FIGURE_MIN,
    FIGURE_MAX,
    FIGURE_P50,
    FIGURE_P90,
    FIGURE_P99,
    FIGURE_ERRORS,
    FIGURE_NAME, /* of the row that the durations belong to */
    FIGURE_STDDEV,
    FIGURE_END,
};

/* The words for the figures up to FIGURE_NAME, ending with NULL. */
extern const char *const figure_names[];

/* In whole nanoseconds where it is a time. 0 for FIGURE_NAME and FIGURE_STDDEV. */
uint64_t figure_value(const struct statistics *durations, enum figure figure);
