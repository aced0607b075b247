/* The line tables of CPython's code objects. */
#pragma once

#include "base/common.h"

/* The line of a frame's position, as that version keeps it: in bytes, but for 3.10 in instructions,
 * and negative before the first. 0 for an instruction that has none. */
uint32_t python_line_at(unsigned minor, uint32_t first_line, struct bytes table, int32_t position);
