/* The figures that follow from counts: rates, and ratios of related events. */
#pragma once

#include "capture/count/counts.h"

enum derived_style {
    DERIVED_RATE,
    DERIVED_RATIO,
    DERIVED_PERCENT,
};

struct derived_figure {
    double value;
    const char *unit; /* static */
    enum derived_style style;
};

struct derived {
    struct derived_figure figures[2];
    size_t count;
};

/* A ratio is taken only between events of one place, cgroup, core type and privilege. */
struct derived derive_figures(const struct counts *counts, size_t place, size_t event);
