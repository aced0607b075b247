#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <time.h>

#include "base/destination.h"
#include "base/escape.h"
#include "base/file.h"
#include "cli/options/command.h"
#include "cli/options/target_options.h"
#include "session/counting.h"
#include "text/counts.h"

#define LONGEST_TIME_MS UINT32_MAX

struct settings {
    struct event_options events;
    struct target_options target;
    struct control_options control;
    const char *before, *after;
    int detail, verbose;
    bool no_events, all_user, all_kernel;
    uint64_t runs, timeout_ms, interval_ms, interval_count;
    bool by_cpu, by_thread, scale, unmerged;
    const char *separator, *path;
    uint64_t log_fd;
    bool json, json_lines, append;
    enum choice group_digits;
};

#define AT(field) offsetof(struct settings, field)

static const struct option counting_rows[] = {
    {OPTION_COUNT, 'd', "detailed", NULL, AT(detail), "add cache events; -dd and -ddd add more"},
    {OPTION_FLAG, 'n', "null", NULL, AT(no_events), "count nothing, and only take the time"},
    {OPTION_FLAG, 0, "all-user", NULL, AT(all_user), "count in user space only"},
    {OPTION_FLAG, 0, "all-kernel", NULL, AT(all_kernel), "count in the kernel only"},
    {OPTION_FLAG, 'i', "no-inherit", NULL, AT(target.no_inherit),
     "leave out new threads and child processes"},
    {OPTION_UNSIGNED, 'r', "repeat", "N", AT(runs),
     "run N times, and show the mean and its spread; 0 runs until interrupted"},
    {OPTION_STRING, 0, "pre", "COMMAND", AT(before), "run this shell command before each run"},
    {OPTION_STRING, 0, "post", "COMMAND", AT(after), "run this shell command after each run"},
    {OPTION_UNSIGNED, 0, "timeout", "MS", AT(timeout_ms), "stop after this long"},
    {OPTION_UNSIGNED, 'I', "interval-print", "MS", AT(interval_ms),
     "print the counts of each interval"},
    {OPTION_UNSIGNED, 0, "interval-count", "N", AT(interval_count), "stop after N intervals"},
    {0},
};

static const struct option output_rows[] = {
    {OPTION_FLAG, 'A', "no-aggr", NULL, AT(by_cpu), "show each CPU"},
    {OPTION_FLAG, 0, "per-thread", NULL, AT(by_thread), "show each thread of -p, -t or -u"},
    {OPTION_FLAG, 0, "no-merge", NULL, AT(unmerged), "show each unit of an uncore PMU"},
    {OPTION_FLAG, 0, "scale", NULL, AT(scale),
     "scale up a count that shared its counter (the default)"},
    {OPTION_SWITCH, 'B', "big-num", NULL, AT(group_digits),
     "group digits with commas (the default if the locale groups them)", .config = "stat.big-num"},
    {OPTION_STRING, 'x', "field-separator", "TEXT", AT(separator),
     "print fields with this between them"},
    {OPTION_FLAG, 'j', "json-output", NULL, AT(json_lines),
     "print perf's JSON, an object for each count"},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "print one JSON document, to standard output"},
    {OPTION_COUNT, 'v', "verbose", NULL, AT(verbose),
     "also print each raw count with its enabled and running times, to standard error"},
    {OPTION_STRING, 'o', "output", "FILE", AT(path), "write to this file, not to standard error"},
    {OPTION_FLAG, 0, "append", NULL, AT(append), "add to the end of the file of -o"},
    {OPTION_UNSIGNED, 0, "log-fd", "N", AT(log_fd), "write to this file descriptor"},
    {0},
};

static bool names_tasks(const struct target_options *target)
{
    return target->pids.count || target->tids.count || target->user;
}

static bool is_system_wide(const struct target_options *target, bool has_workload)
{
    return !names_tasks(target) &&
           (target->all_cpus || target->cpus.count || target->cgroups || !has_workload);
}

static struct error *check_settings(const struct settings *settings, bool has_workload)
{
    const struct target_options *target = &settings->target;
    const struct {
        bool wrong;
        const char *message;
    } checks[] = {
        {settings->by_cpu && !is_system_wide(target, has_workload), "-A needs -a, -C or -G"},
        {settings->by_thread && !names_tasks(target), "--per-thread needs -p, -t or -u"},
        {names_tasks(target) && target->cpus.count,
         "-C counts every task; leave out -p, -t and -u"},
        {settings->runs != 1 && !has_workload, "-r needs a command to repeat"},
        {settings->runs != 1 && settings->interval_ms, "choose one of -r and -I"},
        {settings->runs != 1 && settings->by_thread, "choose one of -r and --per-thread"},
        {settings->interval_count && !settings->interval_ms, "--interval-count needs -I"},
        {settings->json + settings->json_lines + !!settings->separator > 1,
         "choose one of -x, -j and --json"},
        {settings->path && settings->log_fd, "choose one of -o and --log-fd"},
        {settings->append && !settings->path && !settings->log_fd, "--append needs -o"},
        {settings->no_events && (settings->events.specs.count || settings->detail),
         "-n counts nothing; leave out -e and -d"},
        {(settings->timeout_ms | settings->interval_ms) > LONGEST_TIME_MS,
         "-I and --timeout take at most 49 days"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
        if (checks[i].wrong)
            return error_usage("%s", checks[i].message);
    }
    return NULL;
}

static struct error *choose_events(struct settings *settings, bool system_wide)
{
    event_spec_list *specs = &settings->events.specs;
    if (!specs->count && !settings->no_events)
        TRY(counting_add_defaults(specs, system_wide));
    TRY(counting_add_details(specs, settings->detail));
    return event_specs_confine(specs, settings->all_user, settings->all_kernel);
}

static char *describe_subject(const struct target_options *target, char **argv)
{
    struct output text = OUTPUT_MEMORY;
    const int_list *numbers = target->pids.count   ? &target->pids
                              : target->tids.count ? &target->tids
                                                   : &target->cpus;
    if (numbers->count) {
        output_string(&text, target->pids.count   ? "process id '"
                             : target->tids.count ? "thread id '"
                                                  : "'CPU(s) ");
        vector_for_each (number, numbers)
            output_printf(&text, "%s%d", number == numbers->items ? "" : ",", *number);
    } else if (target->user) {
        output_printf(&text, "user '%s", target->user);
    } else if (is_system_wide(target, argv)) {
        output_string(&text, "'system wide");
    } else {
        for (char **word = argv; word && *word; word++)
            output_printf(&text, "%c%s", word == argv ? '\'' : ' ', *word);
    }
    output_char(&text, '\'');
    return output_take_string(&text);
}

static bool locale_groups_digits(void)
{
    locale_t locale = newlocale(LC_NUMERIC_MASK, "", NULL);
    if (!locale)
        return false;
    bool groups = *nl_langinfo_l(THOUSEP, locale);
    freelocale(locale);
    return groups;
}

/* A file that grows by intervals has its name from the start, so that it can be followed. */
static struct error *open_output(const struct settings *settings, struct destination *destination)
{
    if (settings->log_fd) {
        if (settings->log_fd > INT32_MAX || fcntl((int)settings->log_fd, F_GETFD) < 0)
            return error_usage("--log-fd: descriptor %" PRIu64 " is not open", settings->log_fd);
        destination->output = OUTPUT_FD((int)settings->log_fd, "the descriptor of --log-fd");
        return NULL;
    }
    const char *path = settings->path;
    if (settings->append && path && strcmp(path, "-") != 0)
        return destination_open_to_append(destination, path);
    TRY(destination_open(destination, path, settings->json ? 1 : 2));
    return settings->interval_ms ? destination_publish(destination) : NULL;
}

static void print_start_time(struct output *output)
{
    char text[64];
    struct tm local;
    if (strftime(text, sizeof text, "%c", localtime_r(&(time_t){time(NULL)}, &local)))
        output_printf(output, "# started on %s\n\n", text);
}

static struct error *report(void *context, const struct counts *counts)
{
    struct counts_printer *printer = context;
    counts_print(printer, counts);
    return output_flush(printer->output);
}

static struct error *report_verbosely(void *context, const struct counts *counts)
{
    AUTO_OUTPUT struct output output = OUTPUT_STDERR;
    for (size_t i = 0; i < counts->cells.count; i++) {
        const struct count *cell = &counts->cells.items[i];
        int place = counts->places.items[i / counts->specs->count].id;
        if (!cell->present)
            continue;
        escape_text(&output, counts->specs->items[i % counts->specs->count].name);
        if (place >= 0)
            output_printf(&output, ": %d", place);
        output_printf(&output, ": %.0f %.0f %.0f\n", cell->raw.mean, cell->enabled_ns.mean,
                      cell->running_ns.mean);
    }
    TRY(output_flush(&output));
    return report(context, counts);
}

static struct error *count(struct settings *settings, struct invocation *invocation,
                           struct output *output)
{
    char **argv = invocation->argc ? invocation->argv : NULL;
    AUTO_FREE char *subject = describe_subject(&settings->target, argv);
    const char *separator = settings->separator;
    struct counts_printer printer = {
        .output = output,
        .layout = settings->json         ? COUNTS_JSON
                  : settings->json_lines ? COUNTS_JSON_LINES
                  : separator            ? COUNTS_SEPARATED
                                         : COUNTS_TABLE,
        .separator = separator && !strcmp(separator, "\\t") ? "\t" : separator,
        .subject = subject,
        .repeated = settings->runs != 1,
        .group_digits = choice_or(settings->group_digits, locale_groups_digits()),
        .name_units = settings->unmerged,
        .warnings = invocation->warnings,
    };
    struct counting_options options = {
        .session = session_options_for(invocation, &settings->target,
                                       settings->json && output->fd == STDOUT_FILENO),
        .aggregation = settings->by_cpu      ? AGGREGATE_BY_CPU
                       : settings->by_thread ? AGGREGATE_BY_THREAD
                                             : AGGREGATE_ALL,
        .runs = settings->runs,
        .interval_ns = settings->interval_ms * NS_PER_MS,
        .interval_count = settings->interval_count,
        .unscaled = !settings->scale,
        .unmerged = settings->unmerged,
        .before = settings->before,
        .after = settings->after,
        .report = settings->verbose ? report_verbosely : report,
        .context = &printer,
    };
    options.session.control = settings->control;
    options.session.timeout_ns = settings->timeout_ms * NS_PER_MS;
    return counting_run(&settings->events.specs, &options);
}

static struct error *run(void *data, struct invocation *invocation)
{
    struct settings *settings = data;
    const char *first = invocation->argc ? invocation->argv[0] : "";
    if (!strcmp(first, "record") || !strcmp(first, "report"))
        return error_usage("perf's 'stat %s' is not in stint; keep counts with --json -o FILE",
                           first);
    TRY(check_settings(settings, invocation->argc));
    TRY(choose_events(settings, is_system_wide(&settings->target, invocation->argc)));
    CLEANUP(destination_deinit) struct destination destination = {0};
    TRY(open_output(settings, &destination));
    if (settings->path && !settings->json && !settings->json_lines)
        print_start_time(&destination.output);
    TRY(count(settings, invocation, &destination.output));
    return destination_finish(&destination);
}

static void release(void *settings)
{
    event_options_deinit(&((struct settings *)settings)->events);
}

#define BY_CPU "-A shows each CPU"
#define NO_METRICS "name the events with -e; -d adds cache figures"

const struct command stat_command = {
    .name = "stat",
    .summary = "Count events while a command runs",
    .usage = "[OPTIONS] [--] COMMAND [ARGUMENTS]\n[OPTIONS] -p PID | -a",
    .description =
        "Counts events in a command, in running tasks or on whole CPUs, and prints the totals to "
        "standard error with the rates and ratios that follow from them. A count that had to share "
        "its counter is scaled up, and marked with the share of the time that it ran.",
    .examples =
        (const struct example[]){
            {"stint stat -- make", "Count the default events of a build."},
            {"stint stat -r 10 -e task-clock,page-faults ./program",
             "Show the mean of ten runs, with its spread."},
            {"stint stat -I 1000 -p 1234", "Follow a running process, each second."},
            {"stint stat -a -A -e context-switches sleep 5", "Count on each CPU for five seconds."},
            {0}},
    .groups = (const struct option_group[]){{"Events", event_option_rows, AT(events)},
                                            {"Target", target_option_rows, AT(target)},
                                            {"Counting", counting_rows},
                                            {"Counting", control_option_rows, AT(control)},
                                            {"Output", output_rows},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'g', "group", "write a group as -e '{A,B}'"},
            {'M', "metrics", NO_METRICS},
            {'S', "sync", "run 'sync' first"},
            {'T', "transaction", NO_METRICS},
            {0, "affinity"},
            {0, "cputype", "name the core type, as in -e cpu_core/cycles/"},
            {0, "for-each-cgroup", "repeat the events, and give -G a cgroup for each"},
            {0, "hide-zero-events"},
            {0, "hybrid-merge"},
            {0, "interval-clear"},
            {0, "iostat"},
            {0, "metric-no-group", NO_METRICS},
            {0, "metric-no-merge", NO_METRICS},
            {0, "metric-no-threshold", NO_METRICS},
            {0, "metric-only", "--json has the derived figures"},
            {0, "no-csv-summary"},
            {0, "per-cache", BY_CPU},
            {0, "per-cluster", BY_CPU},
            {0, "per-core", BY_CPU},
            {0, "per-die", BY_CPU},
            {0, "per-node", BY_CPU},
            {0, "per-socket", BY_CPU},
            {0, "percore-show-thread", BY_CPU},
            {0, "pfm-events", "-e takes libpfm4's names"},
            {0, "pmu-filter", "name the PMU, as in -e PMU/EVENT/"},
            {0, "quiet", "use -o /dev/null"},
            {0, "record-tpebs", NO_METRICS},
            {0, "smi-cost", NO_METRICS},
            {0, "summary"},
            {0, "table", "-r shows the spread of the runs"},
            {0, "td-level", NO_METRICS},
            {0, "topdown", NO_METRICS},
            {0, "tpebs-mode", NO_METRICS},
            {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.runs = 1, .scale = true},
    .run = run,
    .release = release,
};
