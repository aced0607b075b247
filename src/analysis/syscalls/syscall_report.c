#include "analysis/syscalls/syscall_report.h"

const char *const summary_mode_names[] = {"thread", "total", "process", "comm", "cgroup",
                                          "file",   "host",  "path",    NULL};
const char *const group_order_names[] = {"events", "time", "runtime", NULL};

#define NO_GROUP UINT32_MAX

struct pair_entry {
    struct pair {
        uint64_t first, second;
    } key;
    size_t position; /* index + 1 */
};

typedef TABLE(struct pair_entry) pair_table;

struct builder {
    struct syscall_report *report;
    pair_table groups;  /* by what the mode groups on */
    pair_table members; /* by group and thread identity */
    pair_table rows;    /* by group and name */
};

static const char *keep(struct syscall_report *report, const char *text)
{
    return interner_string(&report->strings, interner_add_string(&report->strings, text));
}

const char *syscall_group_name(enum summary_mode mode, const struct traced_thread *thread)
{
    const char *const names[] = {
        [SUMMARY_BY_THREAD] = thread->name,
        [SUMMARY_BY_PROCESS] = thread->process_name ? thread->process_name : thread->name,
        [SUMMARY_BY_COMM] = thread->name,
        [SUMMARY_BY_CGROUP] = thread->cgroup,
        [SUMMARY_BY_FILE] = thread->file,
        [SUMMARY_BY_HOST] = thread->host,
        [SUMMARY_BY_PATH] = thread->path ?: NO_DESCRIPTOR,
    };
    return names[mode] ? names[mode] : "[unknown]";
}

static struct syscall_group *group_at(struct syscall_report *report, uint32_t index)
{
    return index == NO_GROUP ? &report->total : &report->groups.items[index];
}

static uint32_t place_thread(struct builder *builder, const struct traced_thread *thread)
{
    struct syscall_report *report = builder->report;
    enum summary_mode mode = report->query.mode;
    const char *name = keep(report, syscall_group_name(mode, thread));
    struct pair key = {(uintptr_t)name};
    if (mode == SUMMARY_BY_THREAD)
        key = (struct pair){thread->identity};
    else if (mode == SUMMARY_BY_PROCESS)
        key = (struct pair){(uint64_t)thread->pid, (uintptr_t)thread->file};

    struct pair_entry *entry = table_get(&builder->groups, &key);
    if (!entry->position) {
        vector_push(&report->groups, (struct syscall_group){.name = name});
        entry->position = report->groups.count;
    }
    struct syscall_group *group = &report->groups.items[entry->position - 1];
    /* A process's other threads may have ended before its last exec. */
    if (mode != SUMMARY_BY_PROCESS || thread->tid == thread->pid)
        group->name = name;
    if (mode == SUMMARY_BY_THREAD || mode == SUMMARY_BY_PROCESS)
        group->pid = thread->pid;
    if (mode == SUMMARY_BY_THREAD)
        group->tid = thread->tid;
    return (uint32_t)entry->position - 1;
}

static void add_thread(struct builder *builder, uint32_t index, const struct summary_thread *thread)
{
    struct syscall_group *group = group_at(builder->report, index);
    struct pair member = {index, thread->thread.identity};
    if (thread->folded.in_group)
        group->threads += index == NO_GROUP ? thread->folded.in_total : thread->folded.in_group;
    else
        group->threads += !table_get(&builder->members, &member)->position++;
    thread_usage_add(&group->usage, &thread->usage);
}

/* Rows go by name, so that a call is one row whichever architecture's number it came by. */
static void add_cell(struct builder *builder, uint32_t index, const char *name,
                     const struct syscall_figures *figures)
{
    struct syscall_group *group = group_at(builder->report, index);
    struct pair key = {index, (uintptr_t)name};
    struct pair_entry *entry = table_get(&builder->rows, &key);
    if (!entry->position) {
        vector_push(&group->rows, (struct syscall_row){.name = name});
        entry->position = group->rows.count;
    }
    syscall_figures_merge(&group->rows.items[entry->position - 1].figures, figures);
    group->events += figures->events;
    group->time += figures->durations.total;
}

void syscall_report_build(struct syscall_report *report, const struct syscall_summary *summary,
                          const struct syscall_query *query)
{
    *report = (struct syscall_report){.query = *query, .total.name = "total"};
    struct builder builder = {.report = report};
    bool grouped = query->mode != SUMMARY_TOTAL;
    AUTO_FREE bool *active = syscall_summary_active_threads(summary);
    AUTO_FREE uint32_t *places = xcalloc(summary->threads.count + 1, sizeof *places);
    for (size_t i = 0; i < summary->threads.count; i++) {
        const struct summary_thread *thread = &summary->threads.items[i];
        if (!active[i])
            continue;
        add_thread(&builder, NO_GROUP, thread);
        if (grouped) {
            places[i] = place_thread(&builder, &thread->thread);
            add_thread(&builder, places[i], thread);
        }
    }
    vector_for_each (cell, &summary->cells) {
        char buffer[SYSCALL_LABEL_SIZE];
        const char *name = keep(report, syscall_label(cell->key.arch, cell->key.number, buffer));
        /* Only a path counts an echo as a call. */
        struct syscall_figures bytes = {.bytes_read = cell->figures.bytes_read,
                                        .bytes_written = cell->figures.bytes_written};
        const struct syscall_figures *once = cell->key.is_echo ? &bytes : &cell->figures;
        add_cell(&builder, NO_GROUP, name, once);
        if (grouped)
            add_cell(&builder, places[cell->key.thread], name,
                     query->mode == SUMMARY_BY_PATH ? &cell->figures : once);
    }
    table_deinit(&builder.groups);
    table_deinit(&builder.members);
    table_deinit(&builder.rows);
    syscall_report_sort(report, query->rows, query->groups);
}

static int compare_errnos(const void *left, const void *right)
{
    const struct errno_count *a = left, *b = right;
    return COMPARE(b->count, a->count) ?: COMPARE(a->number, b->number) ?: COMPARE(a->arch, b->arch);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct syscall_row *first = left, *second = right;
    const struct statistics *a = &first->figures.durations, *b = &second->figures.durations;
    enum figure figure = *(const enum figure *)context;
    if (figure == FIGURE_NAME)
        return strcmp(first->name, second->name);
    /* Averages may differ by less than a nanosecond. */
    int order = figure == FIGURE_AVERAGE
                    ? COMPARE(statistics_mean(b), statistics_mean(a))
                    : COMPARE(figure_value(b, figure), figure_value(a, figure));
    return order ?: COMPARE(b->total, a->total) ?: strcmp(first->name, second->name);
}

static int compare_groups(const void *left, const void *right, void *context)
{
    const struct syscall_group *a = left, *b = right;
    enum group_order by = *(const enum group_order *)context;
    int order = by == GROUPS_BY_TIME      ? COMPARE(a->time, b->time)
                : by == GROUPS_BY_RUNTIME ? COMPARE(a->usage.runtime, b->usage.runtime)
                                          : 0;
    order = order ?: COMPARE(a->events, b->events);
    order = order ?: COMPARE(a->tid, b->tid);
    order = order ?: COMPARE(a->pid, b->pid);
    return order ?: strcmp(a->name, b->name) ?: COMPARE(a->time, b->time);
}

struct syscall_row syscall_group_sum(const struct syscall_group *group)
{
    struct syscall_row sum = {group->name};
    vector_for_each (row, &group->rows)
        syscall_figures_merge(&sum.figures, &row->figures);
    return sum;
}

void syscall_rows_sort(struct syscall_row *rows, size_t count, enum figure order)
{
    if (count)
        qsort_r(rows, count, sizeof *rows, compare_rows, &order);
    for (size_t i = 0; i < count; i++)
        vector_sort(&rows[i].figures.errnos, compare_errnos);
}

void syscall_report_sort(struct syscall_report *report, enum figure rows, enum group_order groups)
{
    report->query.rows = rows;
    report->query.groups = groups;
    vector_sort_with(&report->groups, compare_groups, &groups);
    vector_for_each (group, &report->groups)
        syscall_rows_sort(group->rows.items, group->rows.count, rows);
    syscall_rows_sort(report->total.rows.items, report->total.rows.count, rows);
}

static void group_deinit(struct syscall_group *group)
{
    vector_for_each (row, &group->rows)
        syscall_figures_deinit(&row->figures);
    vector_deinit(&group->rows);
}

void syscall_report_deinit(struct syscall_report *report)
{
    vector_for_each (group, &report->groups)
        group_deinit(group);
    vector_deinit(&report->groups);
    group_deinit(&report->total);
    interner_deinit(&report->strings);
}
