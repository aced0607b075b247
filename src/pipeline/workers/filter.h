/* Which samples a command is about. An empty list lets everything through. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct filter {
    string_list comms, objects, symbols;
    int_list pids, tids, cpus;
    /* perf's --time: "START,STOP" in seconds with either left out, "10%/2" or "0%-10%". Several
     * ranges are parted by blanks, and percentages also by commas. */
    const char *time;
};

struct location;
struct thread;
struct catalog;

/* Accepts NULL. */
bool filter_is_empty(const struct filter *filter);
bool filter_accepts_thread(const struct filter *filter, const struct catalog *catalog,
                           const struct thread *thread);
/* By its CPUs, and by `ranges`, which are its times. */
bool filter_in_range(const struct filter *filter, const interval_list *ranges, uint64_t time,
                     uint32_t cpu);
/* How much of `time` lies in the ranges; all of it if there are none. */
uint64_t time_in_ranges(const interval_list *ranges, struct interval time);
/* By the object and the function of a sample's own location. */
bool filter_accepts_location(const struct filter *filter, const struct location *location);

/* Percentages are of `whole`, the times of the first and the last sample; an error if that is
 * empty. */
MUST_CHECK struct error *time_ranges_parse(const char *text, struct interval whole,
                                           interval_list *ranges);
