/* The observer that writes a trace as text, or as one JSON document a line. */
#pragma once

#include "analysis/syscalls/syscall_collector.h"
#include "text/syscalls/syscall_line.h"
#include "text/syscalls/syscall_table.h"

struct syscall_view_options {
    struct syscall_query query;
    struct syscall_table_style table;
    bool lines, json, absolute_times, hide_names;
    uint64_t most_lines; /* 0 for no limit */
};

/* Zero it, and set the first three. */
struct syscall_view {
    struct syscall_view_options options;
    struct output *output;
    struct warnings *warnings;
    struct syscall_line_style style;
    uint64_t lines, strings, descriptors; /* how many have been written */
};

/* The caller may replace any of its functions, and flushes the output at the end. */
struct syscall_observer syscall_view_observer(struct syscall_view *view);
/* The word for a way of capturing, as --capture and the JSON have it. */
const char *syscall_capture_name(enum syscall_capture capture);
