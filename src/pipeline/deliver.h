/* The inner loop: decodes a loaded batch and hands its records to the consumer. */
#pragma once

#include "pipeline/batch.h"
#include "pipeline/pipeline.h"

void deliver_batch(struct batch *batch, struct worker *worker, const struct consumer *consumer);
