/* A system-call report as perf's tables, or as JSON. */
#pragma once

#include "analysis/syscalls/syscall_report.h"
#include "base/json.h"

struct syscall_table_style {
    uint64_t most_rows; /* of each table; 0 for all */
    bool percentiles, errnos;
    bool runtime, major_faults, minor_faults, bytes; /* whether each was measured */
    bool closing_total;                              /* several tables end with their total */
};

void syscall_table_print(const struct syscall_report *report,
                         const struct syscall_table_style *style, struct output *output);
/* Adds "mode", "groups" and "total" to the open object. They always hold the errnos. */
void syscall_table_json(const struct syscall_report *report,
                        const struct syscall_table_style *style, struct json *json);
