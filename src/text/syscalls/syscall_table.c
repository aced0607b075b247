#include "text/syscalls/syscall_table.h"

#include <stdio.h>

#include "base/escape.h"

#define NAME_WIDTH 15
#define CALLS_WIDTH 8
#define ERRNO_LABEL_SIZE 16

static const struct {
    unsigned percent;
    const char *title, *key;
} percentiles[] = {{50, "p50", "p50_ns"}, {90, "p90", "p90_ns"}, {99, "p99", "p99_ns"}};

static double milliseconds(double nanoseconds)
{
    return nanoseconds / (double)NS_PER_MS;
}

static size_t rows_shown(const struct syscall_group *group, const struct syscall_table_style *style)
{
    return style->most_rows ? MIN(group->rows.count, style->most_rows) : group->rows.count;
}

static const char *errno_label(const struct errno_count *errors, char buffer[ERRNO_LABEL_SIZE])
{
    const char *name = errno_name(errors->arch, errors->number);
    if (!name)
        snprintf(buffer, ERRNO_LABEL_SIZE, "E%d", errors->number);
    return name ? name : buffer;
}

static void print_heading(const struct syscall_report *report, const struct syscall_group *group,
                          const struct syscall_table_style *style, struct output *output)
{
    enum summary_mode mode = report->query.mode;
    bool is_total = group == &report->total;
    output_char(output, ' ');
    escape_text(output, group->name);
    if (!is_total && (mode == SUMMARY_BY_THREAD || mode == SUMMARY_BY_PROCESS))
        output_printf(output, " (%d)", mode == SUMMARY_BY_THREAD ? group->tid : group->pid);
    output_printf(output, ", %" PRIu64 " events", group->events);
    if (!is_total)
        output_printf(output, ", %.1f%%",
                      100 * (double)group->events / (double)MAX(report->total.events, 1));
    if (style->major_faults)
        output_printf(output, ", %" PRIu64 " majfaults", group->usage.major_faults);
    if (style->minor_faults)
        output_printf(output, ", %" PRIu64 " minfaults", group->usage.minor_faults);
    if (style->runtime)
        output_printf(output, ", %.3f msec", milliseconds((double)group->usage.runtime));
    output_string(output, "\n\n");
}

static void print_titles(const struct syscall_table_style *style, struct output *output)
{
    size_t extra = style->percentiles ? ARRAY_SIZE(percentiles) : 0;
    output_string(output,
                  "   syscall            calls  errors  total       min       avg       max       "
                  "stddev");
    for (size_t i = 0; i < extra; i++)
        output_printf(output, "%10s", percentiles[i].title);
    output_string(output,
                  "\n                                     (msec)    (msec)    (msec)    (msec)     "
                  "   (%)");
    for (size_t i = 0; i < extra; i++)
        output_string(output, "    (msec)");
    output_string(output,
                  "\n   --------------- --------  ------ -------- --------- --------- ---------    "
                  " ------");
    for (size_t i = 0; i < extra; i++)
        output_string(output, " ---------");
    output_char(output, '\n');
}

/* With no finished call there is no minimum or average, and a zero would claim one. */
static void print_time(const struct statistics *durations, double value, struct output *output)
{
    if (durations->count)
        output_printf(output, " %9.3f", milliseconds(value));
    else
        output_string(output, "         -");
}

static void print_errnos(const struct syscall_row *row, const struct syscall_table_style *style,
                         struct output *output)
{
    for (size_t i = 0; style->errnos && i < row->figures.errnos.count; i++) {
        const struct errno_count *errors = &row->figures.errnos.items[i];
        char buffer[ERRNO_LABEL_SIZE];
        output_printf(output, "\t\t\t\t%s: %" PRIu64 "\n", errno_label(errors, buffer),
                      errors->count);
    }
}

static void print_percentiles(const struct statistics *durations,
                              const struct syscall_table_style *style, struct output *output)
{
    for (size_t i = 0; style->percentiles && i < ARRAY_SIZE(percentiles); i++)
        print_time(durations, (double)statistics_percentile(durations, percentiles[i].percent),
                   output);
}

static void print_row(const struct syscall_row *row, const struct syscall_table_style *style,
                      struct output *output)
{
    const struct statistics *durations = &row->figures.durations;
    /* A long name takes room from the count beside it, so that the columns stay in line. */
    int calls_width = NAME_WIDTH + CALLS_WIDTH - (int)strlen(row->name);
    output_printf(output, "   %s %*" PRIu64 " %6" PRIu64 " %9.3f", row->name, MAX(calls_width, 1),
                  durations->count, durations->errors, milliseconds((double)durations->total));
    print_time(durations, (double)durations->min, output);
    print_time(durations, statistics_mean(durations), output);
    print_time(durations, (double)durations->max, output);
    if (durations->count)
        output_printf(output, " %9.2f%%", statistics_relative_error(durations));
    else
        output_string(output, "          -");
    print_percentiles(durations, style, output);
    if (row->figures.unfinished)
        output_printf(output, "  (%" PRIu64 " unfinished)", row->figures.unfinished);
    output_char(output, '\n');
    print_errnos(row, style, output);
}

static void print_group(const struct syscall_report *report, const struct syscall_group *group,
                        const struct syscall_table_style *style, struct output *output)
{
    print_heading(report, group, style, output);
    print_titles(style, output);
    for (size_t i = 0; i < rows_shown(group, style); i++)
        print_row(&group->rows.items[i], style, output);
    output_string(output, "\n\n");
}

static void print_path_titles(const struct syscall_table_style *style, struct output *output)
{
    size_t extra = style->percentiles ? ARRAY_SIZE(percentiles) : 0;
    output_string(output, "      calls  errors         read      written     total       max");
    for (size_t i = 0; i < extra; i++)
        output_printf(output, "%10s", percentiles[i].title);
    output_string(output, "  most time in     path\n                         (bytes)      (bytes)  "
                          "  (msec)    (msec)");
    for (size_t i = 0; i < extra; i++)
        output_string(output, "    (msec)");
    output_string(output, "\n   --------  ------ ------------ ------------ --------- ---------");
    for (size_t i = 0; i < extra; i++)
        output_string(output, " ---------");
    output_string(output, "  ---------------  ----\n");
}

static const char *longest_call(const struct syscall_group *group)
{
    const struct syscall_row *longest = NULL;
    vector_for_each (row, &group->rows) {
        if (!longest || row->figures.durations.total > longest->figures.durations.total)
            longest = row;
    }
    return longest ? longest->name : "";
}

static void print_path(const struct syscall_row *row, const char *call,
                       const struct syscall_table_style *style, struct output *output)
{
    const struct syscall_figures *figures = &row->figures;
    const struct statistics *durations = &figures->durations;
    output_printf(output, "   %8" PRIu64 " %7" PRIu64 " %12" PRIu64 " %12" PRIu64 " %9.3f",
                  durations->count, durations->errors, figures->bytes_read, figures->bytes_written,
                  milliseconds((double)durations->total));
    print_time(durations, (double)durations->max, output);
    print_percentiles(durations, style, output);
    output_printf(output, "  %-*s  ", NAME_WIDTH, call);
    escape_text(output, row->name);
    if (figures->unfinished)
        output_printf(output, "  (%" PRIu64 " unfinished)", figures->unfinished);
    output_char(output, '\n');
    print_errnos(row, style, output);
}

/* Paths are many, so each gets a row and not a table. */
static void print_paths(const struct syscall_report *report,
                        const struct syscall_table_style *style, struct output *output)
{
    AUTO_VECTOR VECTOR(struct syscall_row) rows = {0};
    AUTO_TABLE u64_table groups = {0}; /* by the address of the name */
    vector_for_each (group, &report->groups) {
        vector_push(&rows, syscall_group_sum(group));
        u64_table_get(&groups, (uintptr_t)group->name)->pointer = group;
    }
    syscall_rows_sort(rows.items, rows.count, report->query.rows);
    print_heading(report, &report->total, style, output);
    print_path_titles(style, output);
    for (size_t i = 0; i < rows.count; i++) {
        struct syscall_row *row = &rows.items[i];
        if (!style->most_rows || i < style->most_rows)
            print_path(row, longest_call(u64_table_get(&groups, (uintptr_t)row->name)->pointer),
                       style, output);
        syscall_figures_deinit(&row->figures);
    }
    output_string(output, "\n\n");
}

void syscall_table_print(const struct syscall_report *report,
                         const struct syscall_table_style *style, struct output *output)
{
    if (report->query.mode == SUMMARY_BY_PATH) {
        print_paths(report, style, output);
        return;
    }
    vector_for_each (group, &report->groups)
        print_group(report, group, style, output);
    if (!report->groups.count || (style->closing_total && report->groups.count > 1))
        print_group(report, &report->total, style, output);
}

static void json_time(struct json *json, const char *key, const struct statistics *durations,
                      uint64_t value)
{
    if (durations->count)
        json_unsigned(json, key, value);
    else
        json_string(json, key, NULL);
}

static void json_bytes(const struct syscall_figures *figures, struct json *json)
{
    json_unsigned(json, "bytes_read", figures->bytes_read);
    json_unsigned(json, "bytes_written", figures->bytes_written);
}

static void json_row(const struct syscall_row *row, const struct syscall_table_style *style,
                     struct json *json)
{
    const struct statistics *durations = &row->figures.durations;
    json_begin_object(json, NULL);
    json_string(json, "name", row->name);
    json_unsigned(json, "calls", durations->count);
    json_unsigned(json, "errors", durations->errors);
    json_unsigned(json, "unfinished", row->figures.unfinished);
    json_unsigned(json, "total_ns", durations->total);
    if (style->bytes)
        json_bytes(&row->figures, json);
    json_time(json, "min_ns", durations, durations->min);
    json_time(json, "avg_ns", durations, durations->total / MAX(durations->count, 1));
    json_time(json, "max_ns", durations, durations->max);
    json_double(json, "stddev_percent", statistics_relative_error(durations), 2);
    for (size_t i = 0; style->percentiles && i < ARRAY_SIZE(percentiles); i++)
        json_time(json, percentiles[i].key, durations,
                  statistics_percentile(durations, percentiles[i].percent));
    json_begin_object(json, "errnos");
    vector_for_each (errors, &row->figures.errnos) {
        char buffer[ERRNO_LABEL_SIZE];
        json_unsigned(json, errno_label(errors, buffer), errors->count);
    }
    json_end_object(json);
    json_end_object(json);
}

static void json_group(const char *key, const struct syscall_group *group,
                       const struct syscall_table_style *style, struct json *json)
{
    json_begin_object(json, key);
    json_string(json, "name", group->name);
    if (group->pid)
        json_signed(json, "pid", group->pid);
    if (group->tid)
        json_signed(json, "tid", group->tid);
    json_unsigned(json, "threads", group->threads);
    json_unsigned(json, "events", group->events);
    json_unsigned(json, "total_ns", group->time);
    if (style->bytes) {
        struct syscall_row sum = syscall_group_sum(group);
        json_unsigned(json, "calls", sum.figures.durations.count);
        json_bytes(&sum.figures, json);
        syscall_figures_deinit(&sum.figures);
    }
    if (style->runtime)
        json_unsigned(json, "runtime_ns", group->usage.runtime);
    if (style->major_faults)
        json_unsigned(json, "major_faults", group->usage.major_faults);
    if (style->minor_faults)
        json_unsigned(json, "minor_faults", group->usage.minor_faults);
    json_begin_array(json, "syscalls");
    for (size_t i = 0; i < rows_shown(group, style); i++)
        json_row(&group->rows.items[i], style, json);
    json_end_array(json);
    json_end_object(json);
}

void syscall_table_json(const struct syscall_report *report,
                        const struct syscall_table_style *style, struct json *json)
{
    json_string(json, "mode", summary_mode_names[report->query.mode]);
    json_begin_array(json, "groups");
    vector_for_each (group, &report->groups)
        json_group(NULL, group, style, json);
    json_end_array(json);
    json_group("total", &report->total, style, json);
}
