#include "base/statistics.h"

#include <math.h>

/* Durations cluster in a few octaves, so each is allocated when first used. */
struct histogram {
    uint64_t *octaves[HISTOGRAM_OCTAVES];
};

void statistics_add_bucket(struct statistics *statistics, unsigned bucket, uint64_t count)
{
    if (UNLIKELY(!statistics->histogram))
        statistics->histogram = NEW(struct histogram);
    uint64_t **octave = &statistics->histogram->octaves[bucket / HISTOGRAM_STEPS];
    if (UNLIKELY(!*octave))
        *octave = xcalloc(HISTOGRAM_STEPS, sizeof **octave);
    (*octave)[bucket % HISTOGRAM_STEPS] += count;
}

uint64_t statistics_bucket_count(const struct statistics *statistics, unsigned bucket)
{
    const struct histogram *histogram = statistics->histogram;
    const uint64_t *octave = histogram ? histogram->octaves[bucket / HISTOGRAM_STEPS] : NULL;
    return octave ? octave[bucket % HISTOGRAM_STEPS] : 0;
}

static unsigned bucket_shift(unsigned bucket)
{
    return bucket < HISTOGRAM_STEPS ? 0 : bucket / HISTOGRAM_STEPS - 1;
}

uint64_t histogram_bucket_start(unsigned bucket)
{
    unsigned shift = bucket_shift(bucket);
    return (uint64_t)(bucket - shift * HISTOGRAM_STEPS) << shift;
}

void statistics_merge(struct statistics *into, const struct statistics *from)
{
    if (from->count)
        into->min = into->count ? MIN(into->min, from->min) : from->min;
    into->max = MAX(into->max, from->max);
    into->count += from->count;
    into->errors += from->errors;
    into->total += from->total;
    into->overlap += from->overlap;
    into->within_cost += from->within_cost;
    into->squares += from->squares;
    for (unsigned octave = 0; from->histogram && octave < HISTOGRAM_OCTAVES; octave++) {
        const uint64_t *counts = from->histogram->octaves[octave];
        for (unsigned step = 0; counts && step < HISTOGRAM_STEPS; step++)
            statistics_add_bucket(into, octave * HISTOGRAM_STEPS + step, counts[step]);
    }
}

double statistics_mean(const struct statistics *statistics)
{
    return statistics->count ? (double)statistics->total / (double)statistics->count : 0;
}

double statistics_relative_error(const struct statistics *statistics)
{
    if (statistics->count < 2 || !statistics->total)
        return 0;
    long double count = statistics->count, mean = statistics->total / count;
    long double spread = (long double)statistics->squares - mean * statistics->total;
    return spread > 0 ? (double)(100 * sqrtl(spread / (count - 1) / count) / mean) : 0;
}

uint64_t statistics_percentile(const struct statistics *statistics, unsigned percent)
{
    if (!statistics->histogram)
        return 0;
    uint64_t rank = (uint64_t)(((unsigned __int128)statistics->count * percent + 99) / 100);
    uint64_t seen = 0;
    for (unsigned bucket = histogram_bucket(statistics->min);
         rank < statistics->count && bucket < HISTOGRAM_BUCKETS; bucket++) {
        seen += statistics_bucket_count(statistics, bucket);
        if (seen && seen >= rank) {
            uint64_t middle =
                histogram_bucket_start(bucket) + (UINT64_C(1) << bucket_shift(bucket)) / 2;
            return MIN(MAX(middle, statistics->min), statistics->max);
        }
    }
    return statistics->max;
}

void statistics_deinit(struct statistics *statistics)
{
    for (unsigned octave = 0; statistics->histogram && octave < HISTOGRAM_OCTAVES; octave++)
        free(statistics->histogram->octaves[octave]);
    free(statistics->histogram);
    *statistics = (struct statistics){0};
}
