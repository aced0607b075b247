/* A summary grouped into tables and sorted: all that a view needs. It owns its contents, so it
 * outlives the summary and may be handed to another thread. */
#pragma once

#include "analysis/figure.h"
#include "analysis/syscalls/syscall_summary.h"

enum summary_mode {
    SUMMARY_BY_THREAD,
    SUMMARY_TOTAL,
    SUMMARY_BY_PROCESS,
    SUMMARY_BY_COMM,
    SUMMARY_BY_CGROUP,
    SUMMARY_BY_FILE,
    SUMMARY_BY_HOST,
    SUMMARY_BY_PATH,
};

/* Ascending, so that the busiest is printed last. */
enum group_order {
    GROUPS_BY_EVENTS,
    GROUPS_BY_TIME,
    GROUPS_BY_RUNTIME,
};

/* The words for each enum's values, ending with NULL. */
extern const char *const summary_mode_names[], *const group_order_names[];

struct syscall_query {
    enum summary_mode mode;
    enum figure rows; /* descending, except by name */
    enum group_order groups;
};

struct syscall_row {
    const char *name;
    struct syscall_figures figures; /* the commonest errno comes first */
};

struct syscall_group {
    const char *name;
    pid_t pid, tid; /* 0 where the mode has none */
    size_t threads;
    uint64_t events, time; /* the sums over `rows` */
    struct thread_usage usage;
    VECTOR(struct syscall_row) rows;
};

struct syscall_report {
    struct syscall_query query;
    VECTOR(struct syscall_group) groups; /* with SUMMARY_TOTAL there are none */
    struct syscall_group total;
    struct interner strings;
};

const char *syscall_group_name(enum summary_mode mode, const struct traced_thread *thread);
void syscall_report_build(struct syscall_report *report, const struct syscall_summary *summary,
                          const struct syscall_query *query);
/* All its calls in one row, whose figures the caller releases. */
struct syscall_row syscall_group_sum(const struct syscall_group *group);
void syscall_rows_sort(struct syscall_row *rows, size_t count, enum figure order);
/* Sorts again. Ties break by name and id. */
void syscall_report_sort(struct syscall_report *report, enum figure rows, enum group_order groups);
void syscall_report_deinit(struct syscall_report *report);
