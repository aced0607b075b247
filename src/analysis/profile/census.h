/* The number of samples of each event. */
#pragma once

#include "pipeline/workers/pipeline.h"

/* Reads the recording. `*samples` gets an array by event index, for the caller to free. */
MUST_CHECK struct error *census_take(struct recording *recording, uint64_t **samples);
