/* Records other than samples, as perf script shows them. */
#pragma once

#include "base/output.h"
#include "event/side_record.h"

/* "PERF_RECORD_COMM: ..." and the line's end. */
void side_record_print(struct output *output, const struct side_record *side);
