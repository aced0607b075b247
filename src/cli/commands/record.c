#include <unistd.h>

#include "analysis/spans/span_choice.h"
#include "base/parse.h"
#include "capture/walks/walk_sampler.h"
#include "cli/commands/record_run.h"
#include "cli/commands/record_series.h"
#include "spec/branch_filter.h"
#include "spec/timeline.h"

struct settings {
    struct capture_options capture;
    struct save_options save;
    struct span_choice spans;
    const char *cache_folder;
    struct series_options series;
    uint64_t map_timeout;
    bool timeline, dry_run, all_user, all_kernel, always;
};

#define AT(field) offsetof(struct settings, field)

static struct error *parse_branches(void *field, const char *value)
{
    return branch_filter_parse(value ? value : "any", field);
}

/* perf's number of writes in flight has no counterpart, as the queue is bounded by its size. */
static struct error *parse_aio(void *field, const char *value)
{
    *(bool *)field = true;
    return parse_unsigned(value, &(uint64_t){0}) ? NULL
                                                 : error_usage("'%s' is not a whole number", value);
}

static struct error *parse_recent(void *field, const char *value)
{
    uint64_t *bytes = field, memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    if (!parse_size(value, bytes) || *bytes < RECENT_SMALLEST || *bytes > memory / 2)
        return error_usage("'%s' is not a size such as 100M, from 128K to half of the memory",
                           value);
    return NULL;
}

static const struct option options[] = {
    {OPTION_FLAG, 0, "wall", NULL, AT(capture.sampling.wall),
     "One profile of the time on and off the CPU, in nanoseconds."},
    {OPTION_FLAG, 0, "off-cpu", NULL, AT(capture.sampling.off_cpu),
     "Add the event offcpu-time, with the stacks where threads waited."},
    {OPTION_LIST, 0, "func", "[PATH:]SYMBOL", AT(spans.functions),
     "Add the entries and returns of this function, for --during and for spans."},
    {OPTION_FLAG, 0, "timeline", NULL, AT(timeline),
     "Add the scheduler, system call, interrupt and disk events that a timeline viewer needs."},
    {OPTION_FLAG, 0, "switch-events", NULL, AT(capture.sampling.switch_events),
     "Record context switches."},
    {OPTION_FLAG, 0, "latency", NULL, AT(capture.sampling.switch_events)},
    {OPTION_FLAG, 0, "sample-cpu", NULL, AT(capture.sampling.sample_cpu),
     "Record each sample's CPU."},
    {OPTION_FLAG, 0, "all-cgroups", NULL, AT(capture.sampling.cgroups),
     "Record each sample's cgroup."},
    {OPTION_FLAG, 'd', "data", NULL, AT(capture.sampling.sample_address),
     "Record each sample's data address, and where the data came from."},
    {OPTION_FLAG, 'W', "weight", NULL, AT(capture.sampling.sample_weight),
     "Record each sample's weight, such as the latency of a load, if the event has one."},
    {OPTION_CALLBACK, 'b', "branch-any", NULL, AT(capture.sampling.branches),
     "Record the last taken branches with each sample of a hardware event.", parse_branches},
    {OPTION_CALLBACK, 'j', "branch-filter", "KINDS", AT(capture.sampling.branches),
     "The same for some kinds of branch, such as any_call,u.", parse_branches},
    {OPTION_FLAG, 's', "stat", NULL, AT(capture.sampling.thread_counts),
     "Record each new thread's counts when it exits, for 'perf report -T'."},
    {OPTION_FLAG, 0, "all-user", NULL, AT(all_user), "Sample user space only."},
    {OPTION_FLAG, 0, "all-kernel", NULL, AT(all_kernel), "Sample the kernel only."},
    {OPTION_FLAG, 'R', "raw-samples", NULL, AT(capture.sampling.sample_raw),
     "Record raw data and the CPU for every event."},
    {OPTION_FLAG, 'T', "timestamp", NULL, AT(always),
     "Record times, event ids and build ids, as stint always does."},
    {OPTION_FLAG, 0, "sample-identifier", NULL, AT(always)},
    {OPTION_FLAG, 0, "buildid-mmap", NULL, AT(always)},
    {OPTION_FLAG, 'P', "period", NULL, AT(always),
     "Record periods, as stint always does where they vary."},
    {OPTION_FLAG, 0, "no-bpf-event", NULL, AT(always),
     "Leave out the code of BPF programs, as stint always does. Their names are kept."},
    {OPTION_UNSIGNED, 0, "proc-map-timeout", "MS", AT(map_timeout),
     "Has no effect, as stint always reads all of a process's mappings."},
    {OPTION_FLAG, 'i', "no-inherit", NULL, AT(capture.target.no_inherit),
     "Do not follow new threads and child processes."},
    {OPTION_STRING, 'k', "clockid", "CLOCK", AT(capture.sampling.clock),
     "The samples' clock: monotonic (the default), monotonic_raw, realtime, boottime or tai."},
    {OPTION_STRING, 0, "buildid-dir", "DIR", AT(cache_folder),
     "The build-id cache. The default is ~/.debug."},
    {OPTION_CALLBACK, 0, "repeat", "N", AT(series.runs),
     "Run the command N times, into the files 1.data to N.data of the folder that -o names.",
     option_parse_positive},
    {OPTION_STRING, 0, "versus", "FOLDER", AT(series.other_folder),
     "With --repeat: a second command, after :::, takes turns with the first. Its runs go here."},
    {OPTION_CALLBACK, 0, "overwrite", "SIZE", AT(save.saver.recent_bytes),
     "Keep only the latest records, in this much memory (32M), and write them on SIGUSR2 and at "
     "the end.",
     parse_recent, .implied = "32M"},
    {OPTION_FLAG, 0, "tail-synthesize", NULL, AT(always),
     "Give each file the names and mappings that it needs, as stint always does."},
    {OPTION_CALLBACK, 0, "aio", "N", AT(save.saver.is_asynchronous),
     "Write on another thread, so that a slow disk does not hold up the buffers.", parse_aio,
     .implied = "1"},
    {OPTION_COUNT, 'v', "verbose", NULL, AT(save.verbose),
     "Print the attributes with which each event was opened."},
    {OPTION_FLAG, 0, "dry-run", NULL, AT(dry_run),
     "Print each event's attributes, and neither open nor run anything."},
    {0},
};

static struct error *print_attributes(struct capture_options *capture,
                                      struct invocation *invocation)
{
    CLEANUP(target_deinit) struct target target = {0};
    struct sampling_plan plan;
    TRY(capture_settle(capture, invocation));
    TRY(target_resolve(&target, &capture->target,
                       &(struct workload){.pid = invocation->argc ? getpid() : 0}));
    TRY(sampling_prepare(&plan, &capture->events.specs, &capture->sampling, &target,
                         invocation->warnings));
    error_discard(walk_sampler_rehearse(&(struct sampler_setup){.specs = &capture->events.specs,
                                                                .plan = &plan,
                                                                .options = &capture->sampling,
                                                                .target = &target,
                                                                .warnings = invocation->warnings}));
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    return capture_print_events(&output, &capture->events.specs);
}

/* Only the events that were asked for, and not those that other options add. */
static struct error *confine_events(struct settings *settings)
{
    event_spec_list *specs = &settings->capture.events.specs;
    if (settings->capture.sampling.wall)
        return error_usage(
            "--wall covers all of a thread's time; leave out --all-user and --all-kernel");
    if (!specs->count)
        TRY(event_specs_add_default(specs));
    return event_specs_confine(specs, settings->all_user, settings->all_kernel);
}

static struct error *add_implied_events(const struct settings *settings,
                                        struct capture_options *capture, const char *program)
{
    if (settings->spans.functions.count) {
        if (!capture->events.specs.count && !capture->sampling.wall)
            TRY(event_specs_add_default(&capture->events.specs));
        struct probe_subject subject = {target_first_task(&capture->target), program};
        TRY(span_choice_events(&settings->spans, subject, &capture->events.specs,
                               &capture->sampling.switch_events));
    }
    if (settings->timeline) {
        TRY(event_specs_add_timeline(&capture->events.specs));
        capture->sampling.sample_cpu = capture->sampling.switch_events = true;
    }
    return NULL;
}

/* Opening events changes them, so each run has a copy. */
static struct error *record_once(const void *untyped, const struct save_options *save,
                                 struct invocation *invocation)
{
    const struct settings *settings = untyped;
    struct capture_options capture = settings->capture;
    capture.events.specs = event_specs_copy(&capture.events.specs);
    struct error *error = add_implied_events(settings, &capture, invocation->argv[0])
                              ?: settings->dry_run ? print_attributes(&capture, invocation)
                                                   : capture_to_file(&capture, save, invocation);
    event_options_deinit(&capture.events);
    return error;
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    if (settings->cache_folder)
        setenv("PERF_BUILDID_DIR", settings->cache_folder, true);
    if (settings->all_user || settings->all_kernel)
        TRY(confine_events(settings));
    if (!settings->dry_run && (settings->series.runs || settings->series.other_folder))
        return record_series(&settings->series, &settings->save, invocation, record_once, settings);
    return record_once(settings, &settings->save, invocation);
}

static void release(void *untyped)
{
    struct settings *settings = untyped;
    event_options_deinit(&settings->capture.events);
}

const struct command record_command = {
    .name = "record",
    .summary = "Sample a program, or the system, into perf.data",
    .usage = "[OPTIONS] [--] COMMAND [ARGUMENTS]\n[OPTIONS] -p PID | -t TID | -a",
    .description = "Runs a command, or attaches to what already runs, and writes its samples to "
                   "perf.data. It stops when the command or the target exits, or on Ctrl-C. An "
                   "earlier perf.data becomes perf.data.old.",
    .examples =
        (const struct example[]){
            {"stint record -g -- ./program", "Profile a program with whole call stacks."},
            {"stint record -g -p 1234 -- sleep 10", "Profile a running process for ten seconds."},
            {"stint record --wall -g -- ./program", "See where it waits as well as where it runs."},
            {"stint record --repeat 5 -o old --versus new -- ./old-build ::: ./new-build",
             "Record two builds in turns, for 'stint diff old new'."},
            {"stint record -a -g -e block:block_rq_issue",
             "Find out who issues disk requests, until Ctrl-C."},
            {0}},
    .groups = (const struct option_group[]){{"Events", event_option_rows, AT(capture.events)},
                                            {"Sampling", sampling_option_rows, AT(capture)},
                                            {"Sampling", options, 0},
                                            {"Sampling", control_option_rows, AT(capture.control)},
                                            {"Target", target_option_rows, AT(capture.target)},
                                            {"Output", save_option_rows, AT(save)},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'I', "intr-regs"},
            {'n', "no-samples", "use 'stint stat'"},
            {'r', "realtime", "the buffers are drained at a raised priority where that is needed"},
            {'S', "snapshot", "use --overwrite"},
            {0, "affinity"},
            {0, "aux-sample"},
            {0, "buildid-all"},
            {0, "clang-opt"},
            {0, "clang-path"},
            {0, "code-page-size"},
            {0, "data-mmap", "use -d"},
            {0, "data-page-size"},
            {0, "debuginfod", "set DEBUGINFOD_URLS when you report"},
            {0, "exclude-perf", "use --filter"},
            {0, "group", "write the events in braces"},
            {0, "kcore"},
            {0, "kernel-callchains"},
            {0, "max-stack", "use --call-graph fp,DEPTH or the term max-stack"},
            {0, "mmap-flush"},
            {0, "namespaces"},
            {0, "no-buffering"},
            {0, "num-thread-synthesize"},
            {0, "off-cpu-thresh", "--off-cpu records every wait"},
            {0, "per-thread", "use -i"},
            {0, "pfm-events", "give those names to -e"},
            {0, "phys-data"},
            {0, "running-time"},
            {0, "sample-mem-info", "use -d"},
            {0, "setup-filter"},
            {0, "strict-freq"},
            {0, "switch-output-event"},
            {0, "synth"},
            {0, "threads"},
            {0, "timestamp-boundary"},
            {0, "timestamp-filename", "use --switch-output"},
            {0, "transaction"},
            {0, "user-callchains"},
            {0, "user-regs"},
            {0, "vmlinux"},
            {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = run,
    .release = release,
};
