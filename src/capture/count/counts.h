/* What counting gives: a count for each event in each place, as a mean over the runs. */
#pragma once

#include <sys/types.h>

#include "spec/event_spec.h"

/* What the kernel reports for a counter. It ran for less than it was enabled if it had to share the
 * hardware. */
struct counter_reading {
    uint64_t value, enabled_ns, running_ns;
};

/* The mean and spread of repeated measurements. A zeroed one is empty. */
struct series {
    uint64_t count;
    double mean, squares;
};

void series_add(struct series *series, double value);
/* The standard error of the mean, and the same as a percentage of the mean. */
double series_error(const struct series *series);
double series_error_percent(const struct series *series);

enum aggregation {
    AGGREGATE_ALL,
    AGGREGATE_BY_CPU,
    AGGREGATE_BY_THREAD,
};

struct count_place {
    int id;     /* the CPU or the thread; -1 for everywhere */
    char *name; /* of the thread */
};

struct count {
    bool present;                   /* the event belongs in this place */
    struct counter_reading pending; /* the sum so far in this run */
    struct series value; /* scaled, in the event's unit; only of runs in which it counted */
    struct series raw, enabled_ns, running_ns;
};

struct counts {
    const event_spec_list *specs; /* borrowed */
    enum aggregation aggregation;
    bool per_task; /* the counters follow tasks, not CPUs */
    bool unscaled;
    VECTOR(struct count_place) places; /* by ascending id */
    VECTOR(struct count) cells;
    struct series elapsed_ns, user_ns, system_ns;
    uint64_t interval_end_ns; /* since the start; 0 unless it is one interval of several */
};

/* Adds a place with a higher id than any before. `name` may be NULL. */
void counts_add_place(struct counts *counts, int id, const char *name);
/* The index of the place with this id, or the number of places. */
size_t counts_find_place(const struct counts *counts, int id);

static inline struct count *counts_at(const struct counts *counts, size_t place, size_t event)
{
    return &counts->cells.items[place * counts->specs->count + event];
}

void counts_add_reading(struct counts *counts, size_t place, size_t event,
                        struct counter_reading reading);
/* Scales the readings that were added, and folds them into the means. */
void counts_end_run(struct counts *counts);
/* Forgets the runs, and keeps the places. */
void counts_clear(struct counts *counts);
void counts_deinit(struct counts *counts);

/* The percentage of its enabled time for which the counter ran. */
double count_running_percent(const struct count *count);
