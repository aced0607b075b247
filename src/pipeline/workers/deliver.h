/* The inner loop: decodes a loaded batch and hands its records to the consumer. */
#pragma once

#include "pipeline/workers/batch.h"
#include "pipeline/workers/pipeline.h"

void deliver_batch(struct batch *batch, struct worker *worker, const struct consumer *consumer);
