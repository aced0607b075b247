#include "analysis/figure.h"

const char *const figure_names[] = {"total", "count", "avg",    "min",  "max", "p50",
                                    "p90",   "p99",   "errors", "name", NULL};

uint64_t figure_value(const struct statistics *durations, enum figure figure)
{
    switch (figure) {
    case FIGURE_TOTAL:
        return durations->total - durations->overlap;
    case FIGURE_COUNT:
        return durations->count;
    case FIGURE_AVERAGE:
        return durations->count ? durations->total / durations->count : 0;
    case FIGURE_MIN:
        return durations->min;
    case FIGURE_MAX:
        return durations->max;
    case FIGURE_P50:
        return statistics_percentile(durations, 50);
    case FIGURE_P90:
        return statistics_percentile(durations, 90);
    case FIGURE_P99:
        return statistics_percentile(durations, 99);
    case FIGURE_ERRORS:
        return durations->errors;
    default:
        return 0;
    }
}
