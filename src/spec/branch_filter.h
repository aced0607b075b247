/* Which branches the processor is to record with each sample. */
#pragma once

#include "base/error.h"

/* Makes a branch_sample_type of a list such as "u,any_call". */
MUST_CHECK struct error *branch_filter_parse(const char *text, uint64_t *mask);
