/* The inner loop: decodes a loaded batch and hands its records to the consumers. */
#pragma once

#include "pipeline/workers/batch.h"
#include "pipeline/workers/pipeline.h"

/* A larger one is taken for damage. */
#define LARGEST_PERIOD (UINT64_C(1) << 52)

/* One thread's workers: one for each consumer. */
struct crew {
    const struct consumer *consumers;
    struct worker *workers;
    size_t count;
    struct stack_resolver *resolver;
    const uint8_t *lane_end; /* of the record that is being delivered */
    uint64_t rejected;       /* samples that could not be delivered */
};

void deliver_batch(struct batch *batch, struct crew *crew, bool ordered);
