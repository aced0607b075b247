/* Asks ClickHouse for the sums that a selection means. Both answers are RowBinary. */
#pragma once

#include "import/remote/clickhouse.h"
#include "import/remote/selection.h"

/* `sums` gets these, ordered by stack: stack UInt64; event, unit, name and host String; samples and
 * weight UInt64; and the weight again as a Float64, which cannot wrap around. No row is an error.
 *
 * `stacks` gets id UInt64, functions and objects Array(String), and flags Array(UInt8). */
MUST_CHECK struct error *clickhouse_query(const struct clickhouse *server,
                                          const struct store_selection *selection,
                                          struct output *sums, struct output *stacks);
