/* Which samples a command is about. An empty list lets everything through. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct filter {
    string_list comms, objects, symbols;
    const char *symbol_part; /* a text that the function's name holds */
    /* Name patterns. A stack needs a frame that matches one of the first, and none that matches one
     * of the second. */
    string_list focus, ignore;
    int_list pids, tids, cpus;
    /* perf's --time: "START,STOP" in seconds with either left out, "10%/2" or "0%-10%". Several
     * ranges are parted by blanks, and percentages also by commas. */
    const char *time;
    /* Only the samples that have this field, which then weighs them; see weigher.h. */
    const char *weight;
};

struct thread;
struct catalog;

/* These three accept NULL. A stack_filter does the looking at code. */
bool filter_is_empty(const struct filter *filter);
bool filter_looks_at_code(const struct filter *filter);
static inline bool filter_needs_chains(const struct filter *filter)
{
    return filter && (filter->focus.count || filter->ignore.count);
}

bool filter_accepts_thread(const struct filter *filter, const struct catalog *catalog,
                           const struct thread *thread);
/* By its CPUs, and by `ranges`, which are its times. */
bool filter_in_range(const struct filter *filter, const interval_list *ranges, uint64_t time,
                     uint32_t cpu);
/* How much of `time` lies in the ranges; all of it if there are none. */
uint64_t time_in_ranges(const interval_list *ranges, struct interval time);

/* Percentages are of `whole`, the times of the first and the last sample; an error if that is
 * empty. */
MUST_CHECK struct error *time_ranges_parse(const char *text, struct interval whole,
                                           interval_list *ranges);
