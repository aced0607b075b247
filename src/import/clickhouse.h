#pragma once

#include "image/mapped_file.h"
#include "import/input.h"

/* Makes `file` give the records for the two answers of clickhouse_query, and takes them over. */
MUST_CHECK struct error *clickhouse_import(struct perf_file *file, struct mapped_file sums,
                                           struct mapped_file stacks, struct warnings *warnings);
