/* Rows for Go's code, from the table by which its runtime unwinds. Stripping leaves that table. */
#pragma once

#include "image/go/go_table.h"
#include "unwind/architecture.h"

/* `address` is a link address, as for cfi_table_find_row. Beyond x86, only first frames have rows.
 */
bool go_find_row(const struct go_table *table, const struct architecture *architecture,
                 uint64_t address, bool is_return, struct cfi_row *row);
