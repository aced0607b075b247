/* The records of a sample's branch stack, the latest first. */
#pragma once

#include "event/sample.h"

struct branch_record {
    uint64_t from, to;
    uint64_t flags; /* laid out as on a little-endian machine */
};

enum {
    BRANCH_MISPREDICTED = 1,
    BRANCH_PREDICTED = 2,
    BRANCH_IN_TRANSACTION = 4,
    BRANCH_ABORTED = 8,
};

static inline size_t sample_branch_count(const struct sample *sample)
{
    return sample_has(sample, PERF_SAMPLE_BRANCH_STACK) ? sample->branches.count / 3 : 0;
}

static inline struct branch_record sample_branch(const struct sample *sample, size_t index)
{
    bool swap = sample->layout->swap;
    return (struct branch_record){words_at(sample->branches, 3 * index, swap),
                                  words_at(sample->branches, 3 * index + 1, swap),
                                  sample_branch_flags(sample, 3 * index)};
}

/* Since the branch before it; 0 if the processor does not tell. */
static inline unsigned branch_cycles(uint64_t flags)
{
    return flags >> 4 & 0xffff;
}
