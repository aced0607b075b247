/* The summary of a set of durations. Everything is an integer, so merging is exact in any order.
 * A zeroed one is empty. */
#pragma once

#include "base/histogram_bucket.h"
#include "base/memory.h"

struct histogram;

/* Aligned like any other field, so that statistics can lie in arenas and tables. */
typedef unsigned __int128 wide_sum __attribute__((aligned(8)));

struct statistics {
    uint64_t count, errors, total, min, max;
    uint64_t overlap;     /* the part of `total` that is there twice, as recursion puts it */
    uint64_t within_cost; /* how many were too short to be told from the cost of timing them */
    wide_sum squares;     /* one call of 4.3 s overflows 64 bits */
    struct histogram *histogram; /* owned; NULL until statistics_add_bucket */
};

static inline void statistics_add(struct statistics *statistics, uint64_t duration, bool error)
{
    statistics->min = statistics->count++ ? MIN(statistics->min, duration) : duration;
    statistics->max = MAX(statistics->max, duration);
    statistics->total += duration;
    statistics->squares += (unsigned __int128)duration * duration;
    statistics->errors += error;
}

/* Call beside statistics_add, with histogram_bucket(duration), where percentiles are wanted. */
void statistics_add_bucket(struct statistics *statistics, unsigned bucket, uint64_t count);
uint64_t statistics_bucket_count(const struct statistics *statistics, unsigned bucket);
/* The smallest duration that falls in a bucket. */
uint64_t histogram_bucket_start(unsigned bucket);

void statistics_merge(struct statistics *into, const struct statistics *from);
double statistics_mean(const struct statistics *statistics);
/* perf's "stddev": the standard error of the mean, as a percentage of the mean. */
double statistics_relative_error(const struct statistics *statistics);
/* The nearest-rank percentile, within 1.6%. 0 without a histogram. */
uint64_t statistics_percentile(const struct statistics *statistics, unsigned percent);
void statistics_deinit(struct statistics *statistics);
