/* System-call figures for each thread and call. syscall_report.h groups and sorts them. A zeroed
 * summary is empty. One writer, or many readers. */
#pragma once

#include "base/interner.h"
#include "base/vector.h"
#include "syscall/event.h"

struct errno_count {
    enum arch arch;
    int number;
    uint64_t count;
};

struct syscall_figures {
    struct statistics durations;        /* of the calls whose start and end were both seen */
    uint64_t unfinished;                /* the others */
    uint64_t events;                    /* entries and exits */
    uint64_t bytes_read, bytes_written; /* only in a summary by path */
    VECTOR(struct errno_count) errnos;
};

void syscall_figures_add_errno(struct syscall_figures *figures, struct errno_count errors);
void syscall_figures_merge(struct syscall_figures *into, const struct syscall_figures *from);
void syscall_figures_deinit(struct syscall_figures *figures);

/* A thread, for as long as it was in one cgroup and used one path; or the ended threads of a group,
 * see syscall_fold.h. */
struct summary_thread {
    struct {
        uint64_t identity;
        const char *cgroup, *path;
    } key;
    struct traced_thread thread; /* its strings belong to the summary */
    struct thread_usage usage;
    struct {
        uint64_t in_group, in_total;
    } folded; /* how many threads a group's entry stands for */
};

struct summary_cell {
    struct {
        uint32_t thread; /* an index into `threads` */
        uint16_t arch;
        uint16_t is_echo; /* these calls are in a cell of another path too */
        int64_t number;
    } key;
    struct syscall_figures figures;
};

struct syscall_summary {
    bool histograms; /* set it first, to keep what percentiles need */
    TABLE(struct summary_thread) threads;
    TABLE(struct summary_cell) cells;
    struct interner strings;
};

/* The index of a thread, which is added or given its latest names. */
uint32_t syscall_summary_thread(struct syscall_summary *summary,
                                const struct traced_thread *thread);
void syscall_summary_add(struct syscall_summary *summary, uint32_t thread,
                         const struct syscall_tally *tally);
void syscall_summary_add_usage(struct syscall_summary *summary, uint32_t thread,
                               const struct thread_usage *usage);
/* `from` is the later of the two, so its names stand. */
void syscall_summary_merge(struct syscall_summary *into, const struct syscall_summary *from);
/* Its two steps. `places` has the index in `into` of each thread of `from`. */
uint32_t syscall_summary_merge_thread(struct syscall_summary *into,
                                      const struct summary_thread *thread);
void syscall_summary_merge_cells(struct syscall_summary *into, const struct syscall_summary *from,
                                 const uint32_t *places);
/* For each thread, whether more than its name is known. The caller frees it. */
bool *syscall_summary_active_threads(const struct syscall_summary *summary);
/* Leaves it empty and usable, with `histograms` unchanged. */
void syscall_summary_deinit(struct syscall_summary *summary);

/* For a caller that adds calls one by one, and remembers where they go. */
uint32_t syscall_summary_cell(struct syscall_summary *summary, uint32_t thread, enum arch arch,
                              int64_t number);

static inline void syscall_summary_add_call(struct syscall_summary *summary, uint32_t index,
                                            uint64_t duration, int error)
{
    struct summary_cell *cell = &summary->cells.items[index];
    statistics_add(&cell->figures.durations, duration, error);
    cell->figures.events += 2;
    if (summary->histograms)
        statistics_add_bucket(&cell->figures.durations, histogram_bucket(duration), 1);
    if (error)
        syscall_figures_add_errno(&cell->figures, (struct errno_count){cell->key.arch, error, 1});
}
