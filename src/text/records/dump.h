/* Every record of a recording with its bytes, in the layout of perf report -D. */
#pragma once

#include "pipeline/scan/recording.h"

/* Ends with the counts of the records. */
MUST_CHECK struct error *dump_print(struct recording *recording, struct output *output);
