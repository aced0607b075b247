/* The parts of script's line that tell of a memory access, and of branches. `fields` are of enum
 * script_field. */
#pragma once

#include "pipeline/workers/worker.h"
#include "text/records/script_fields.h"

#define ACCESS_FIELDS (SHOW_ADDR | SHOW_DATA_SRC | SHOW_WEIGHT | SHOW_INS_LAT | SHOW_RETIRE_LAT)
#define BRANCH_FIELDS (SHOW_BRSTACK | SHOW_BRSTACKSYM | SHOW_BRSTACKOFF)

void script_print_access(struct worker *worker, const struct sample *sample, unsigned fields);
void script_print_branches(struct worker *worker, const struct sample *sample, unsigned fields);
