/* The browser of a summary of system calls. */
#pragma once

#include "text/syscalls/syscall_table.h"
#include "tui/feed.h"
#include "tui/focus.h"

struct syscall_snapshot {
    struct snapshot snapshot;
    struct syscall_summary summary;
};

/* Takes over the summary, and leaves it empty. The result has one reference. */
struct syscall_snapshot *syscall_snapshot_create(struct syscall_summary *summary);

struct syscall_screen {
    struct screen screen;
    struct syscall_query query;
    struct syscall_table_style style;
    struct syscall_snapshot *snapshot; /* NULL until there is one */
    struct focus focus;
    struct syscall_report report;
    struct syscall_row *sums; /* of each group */
};

extern const struct screen_kind syscall_kind;

void syscall_screen_init(struct syscall_screen *screen, struct syscall_query query,
                         struct syscall_table_style style);
void syscall_screen_deinit(struct syscall_screen *screen);
