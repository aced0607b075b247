/* The table of `lock contention`. */
#pragma once

#include "analysis/profile/query.h"

/* The table's keys are "tid", or else "kind" and a name. `most` is a number of rows, or 0 for all.
 */
void lock_table_print(struct output *output, const struct profile_table *table,
                      const char *name_heading, size_t most, bool quiet);
