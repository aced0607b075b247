/* Log-linear buckets for durations: 32 to each power of two, so the middle of a bucket is within
 * 1.6% of every value in it. BPF programs include this too, so it includes nothing. */
#pragma once

#define HISTOGRAM_STEP_BITS 5
#define HISTOGRAM_STEPS (1 << HISTOGRAM_STEP_BITS)
#define HISTOGRAM_OCTAVES (64 - HISTOGRAM_STEP_BITS + 1)
#define HISTOGRAM_BUCKETS (HISTOGRAM_OCTAVES * HISTOGRAM_STEPS)

static inline __attribute__((always_inline)) unsigned histogram_bucket(unsigned long long value)
{
    if (value < HISTOGRAM_STEPS)
        return (unsigned)value;
#ifdef __bpf__
    unsigned top = 0;
    for (unsigned step = 32; step; step /= 2)
        top += value >> (top + step) ? step : 0;
#else
    unsigned top = 63 - (unsigned)__builtin_clzll(value);
#endif
    unsigned shift = top - HISTOGRAM_STEP_BITS;
    return shift * HISTOGRAM_STEPS + (unsigned)(value >> shift);
}
