#include "analysis/load/profile_loader.h"
#include "analysis/spans/span_report.h"
#include "cli/commands/record_run.h"
#include "cli/options/input.h"
#include "cli/process/pager.h"
#include "text/spans/lock_table.h"

struct settings {
    struct input_options input;
    struct capture_options capture;
    enum figure order;
    uint64_t entries;
    bool by_thread, by_address, captures, quiet;
};

struct job {
    struct settings *settings;
    struct invocation *invocation;
    struct span_choice choice;
    struct profile_loader loader;
    struct query query;
};

#define AT(field) offsetof(struct settings, field)

static const struct option output_options[] = {
    {OPTION_ENUM, 'k', "key", "FIGURE", AT(order),
     "Order by wait_total (the default), contended, wait_max, wait_min or avg_wait.",
     .choices = CHOICES("wait_total", "contended", "wait_max", "wait_min", "avg_wait"),
     .values = (const int[]){FIGURE_TOTAL, FIGURE_COUNT, FIGURE_MAX, FIGURE_MIN, FIGURE_AVERAGE}},
    {OPTION_FLAG, 't', "threads", NULL, AT(by_thread), "A row for each thread."},
    {OPTION_FLAG, 'l', "lock-addr", NULL, AT(by_address), "A row for each lock."},
    {OPTION_UNSIGNED, 'E', "entries", "N", AT(entries), "Show only so many rows."},
    {OPTION_FLAG, 'q', "quiet", NULL, AT(quiet), "Leave out the heading."},
    {OPTION_STRING, 0, "vmlinux", "FILE", AT(input.images.vmlinux),
     "Take kernel symbols from this file."},
    {OPTION_STRING, 0, "kallsyms", "FILE", AT(input.images.kallsyms),
     "Take kernel symbols from this copy of /proc/kallsyms."},
    {0},
};

static const struct option capture_options[] = {
    {OPTION_FLAG, 'b', "use-bpf", NULL, AT(captures),
     "Capture now; without a command or a target, on the whole machine."},
    {OPTION_FLAG, 'a', "all-cpus", NULL, AT(capture.target.all_cpus), "Capture on every CPU."},
    {OPTION_RANGES, 'C', "cpu", "CPUS", AT(capture.target.cpus), "Capture on these CPUs."},
    {OPTION_RANGES, 'p', "pid", "PID", AT(capture.target.pids), "Capture in these processes."},
    {OPTION_RANGES, 0, "tid", "TID", AT(capture.target.tids), "Capture in these threads."},
    {0},
};

static struct error *plan(void *context, struct recording *recording)
{
    struct job *job = context;
    const char *keys = job->settings->by_thread    ? "tid"
                       : job->settings->by_address ? FIELD_SPAN_KIND ",lock_addr"
                                                   : FIELD_SPAN_KIND ",name";
    job->loader.spans.tasks = job->settings->by_thread ? SPANS_BY_THREAD : SPANS_BY_COMMAND;
    return sort_keys_parse(&job->query.keys, keys, &job->loader.profile, &recording->info.events);
}

static void job_init(struct job *job, struct catalog *catalog)
{
    profile_loader_init(&job->loader, catalog, NULL, &job->choice);
    job->loader.plan = plan;
    job->loader.context = job;
}

static void job_deinit(struct job *job)
{
    profile_loader_deinit(&job->loader);
}

static struct error *print_table(struct job *job)
{
    const struct settings *settings = job->settings;
    CLEANUP(span_report_deinit) struct span_report report;
    span_report_init(&report, &job->loader.spans, &job->query, FRAMES_NAMELESS, settings->order);
    spans_warn_of_unmatched(&job->loader.spans);
    pager_start(job->invocation);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    lock_table_print(&output, &report.main.finished,
                     settings->by_thread    ? "comm"
                     : settings->by_address ? "address"
                                            : "caller",
                     settings->entries, settings->quiet);
    return output_flush(&output);
}

static struct error *read_files(struct job *job)
{
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    TRY(inputs_open(&inputs, &job->settings->input, job->invocation));
    job_init(job, inputs.catalog);
    TRY(recordings_for_each(inputs_recordings(&inputs), profile_loader_add, &job->loader));
    return print_table(job);
}

static struct error *read_live(struct job *job)
{
    struct capture_options *options = &job->settings->capture;
    TRY(span_choice_events(&job->choice, (struct probe_subject){0}, &options->events.specs,
                           &options->sampling.switch_events));
    options->sampling.sample_cpu = true;
    options->sampling.call_graph.mode = CALL_GRAPH_FP;
    CLEANUP(capture_run_deinit) struct capture_run run = {0};
    TRY(capture_run_open(&run, options,
                         session_options_for(job->invocation, &options->target, false),
                         &job->settings->input.images, job->invocation));
    job_init(job, run.capture.catalog);
    TRY(capture_run_load(&run, &job->loader));
    return print_table(job);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    struct target_options *target = &settings->capture.target;
    bool has_target = invocation->argc || target->all_cpus || target->cpus.count ||
                      target->pids.count || target->tids.count;
    if (settings->by_thread && settings->by_address)
        return error_usage("-t and -l group in different ways; give one");
    if (settings->input.paths.count && (has_target || settings->captures))
        return error_usage("this mixes reading a recording with capturing one; give -i, or else a "
                           "command, -p or -a");
    target->all_cpus |= settings->captures && !has_target;
    CLEANUP(job_deinit)
    struct job job = {settings, invocation, .choice.presets[PRESET_KERNEL_LOCKS] = true};
    return has_target || settings->captures ? read_live(&job) : read_files(&job);
}

static void release(void *untyped)
{
    struct settings *settings = untyped;
    event_options_deinit(&settings->capture.events);
}

const struct command lock_command = {
    .name = "lock",
    .summary = "Study the kernel's locks, with the subcommands record and contention",
    .usage = "record | contention [OPTIONS]",
    .description = "Shows the waits for the kernel's own locks. For a program's locks, use 'stint "
                   "spans --locks'.",
    .examples =
        (const struct example[]){
            {"stint lock contention -a -- sleep 1", "Watch the whole machine for a second."}, {0}},
    .operands = OPERANDS_SUBCOMMAND,
    .run = command_ask_for_subcommand,
};

#define USE_SPANS "use 'stint spans --kernel-locks'"

const struct command lock_contention_command = {
    .name = "lock contention",
    .summary = "Show which of the kernel's locks were waited for",
    .usage = "[OPTIONS] [-i FILE]\n[OPTIONS] [--] COMMAND [ARGUMENTS]\n[OPTIONS] -p PID | -a",
    .description = "Adds up the waits for the kernel's locks by the function that wanted each. It "
                   "reads what 'lock record' saved, or captures by itself, which needs root and "
                   "Linux 5.19. 'stint spans --kernel-locks' has the same waits with whole stacks, "
                   "percentiles and JSON.",
    .examples =
        (const struct example[]){
            {"stint lock contention -a -E 10 -- sleep 1", "The ten worst callers in one second."},
            {"stint lock contention -t", "The waits in perf.data, by thread."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            {"Capture", capture_options, 0},
                                            {"Output", output_options, 0},
                                            {0}},
    .refused = (const struct refused_option[]){{'D', "dump-raw-trace", "use 'stint script'"},
                                               {'F', "field", USE_SPANS},
                                               {'G', "cgroup-filter", USE_SPANS " with -G"},
                                               {'J', "inject-delay"},
                                               {'L', "lock-filter", "use -l"},
                                               {'M', "map-nr-entries", "there is no such limit"},
                                               {'o', "lock-owner"},
                                               {'S', "callstack-filter", USE_SPANS},
                                               {'v', "verbose", USE_SPANS},
                                               {'x', "field-separator", USE_SPANS " with --json"},
                                               {'Y', "type-filter", USE_SPANS " with --by kind"},
                                               {0, "lock-cgroup"},
                                               {0, "max-stack", USE_SPANS},
                                               {0, "output", "redirect standard output"},
                                               {0, "stack-skip", USE_SPANS},
                                               {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = run,
    .release = release,
};
