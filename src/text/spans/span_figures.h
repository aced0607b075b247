/* What the text and the JSON of spans both show. */
#pragma once

#include "text/spans/span_table.h"

#define POWERS 65

static const struct {
    enum figure figure;
    const char *json_name;
    bool is_time;
} span_columns[] = {
    {FIGURE_COUNT, "count"},      {FIGURE_TOTAL, "total_ns", true},
    {FIGURE_MIN, "min_ns", true}, {FIGURE_AVERAGE, "avg_ns", true},
    {FIGURE_P50, "p50_ns", true}, {FIGURE_P90, "p90_ns", true},
    {FIGURE_P99, "p99_ns", true}, {FIGURE_MAX, "max_ns", true},
    {FIGURE_ERRORS, "errors"},
};

/* The counts by power of two: index k holds the durations of k bits. Gives the range in use. */
struct interval durations_by_power(const struct statistics *durations, uint64_t counts[POWERS]);
uint64_t power_start(uint64_t power);
char *span_label(const struct profile_table *table, const struct entry *entry, size_t key);
/* Calls `visit` with each frame of a span's stack, from the root or from the leaf. */
void span_walk_stack(const struct span_report *report, const struct span *span, bool root_first,
                     void (*visit)(void *context, const struct named_frame *frame), void *context);
bool span_entry_is_shown(const struct profile_table *table, const struct entry *entry,
                         const struct span_style *style);
