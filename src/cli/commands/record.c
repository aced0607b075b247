#include "base/escape.h"

#include "analysis/spans/span_choice.h"
#include "base/parse.h"
#include "capture/walks/walk_sampler.h"
#include "cli/commands/record_run.h"
#include "spec/timeline.h"
#include "text/description.h"
#include <unistd.h>

struct settings {
    struct capture_options capture;
    struct save_options save;
    struct span_choice spans;
    const char *cache_folder;
    uint64_t runs;
    bool timeline, dry_run, always;
};

#define AT(field) offsetof(struct settings, field)

static struct error *parse_delay(void *field, const char *value)
{
    int64_t *delay = field;
    if (parse_signed(value, delay) && *delay >= 0 && *delay <= INT32_MAX)
        return NULL;
    return error_usage(
        "'%s' is not a number of milliseconds; perf's -1 and ranges are not in stint", value);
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
    {OPTION_FLAG, 0, "sample-cpu", NULL, AT(capture.sampling.sample_cpu),
     "Record each sample's CPU."},
    {OPTION_FLAG, 0, "all-cgroups", NULL, AT(capture.sampling.cgroups),
     "Record each sample's cgroup."},
    {OPTION_FLAG, 'd', "data", NULL, AT(capture.sampling.sample_address),
     "Record each sample's data address."},
    {OPTION_FLAG, 'R', "raw-samples", NULL, AT(capture.sampling.sample_raw),
     "Record raw data and the CPU for every event."},
    {OPTION_FLAG, 'T', "timestamp", NULL, AT(always),
     "Record times, event ids and build ids, as stint always does."},
    {OPTION_FLAG, 0, "sample-identifier", NULL, AT(always)},
    {OPTION_FLAG, 0, "buildid-mmap", NULL, AT(always)},
    {OPTION_FLAG, 'i', "no-inherit", NULL, AT(capture.target.no_inherit),
     "Do not follow new threads and child processes."},
    {OPTION_CALLBACK, 'D', "delay", "MS", AT(capture.sampling.delay_ms),
     "Wait so long before sampling.", parse_delay},
    {OPTION_STRING, 'k', "clockid", "CLOCK", AT(capture.sampling.clock),
     "The samples' clock: monotonic (the default), monotonic_raw, realtime, boottime or tai."},
    {OPTION_STRING, 0, "buildid-dir", "DIR", AT(cache_folder),
     "The build-id cache. The default is ~/.debug."},
    {OPTION_CALLBACK, 0, "repeat", "N", AT(runs),
     "Run the command N times, into the files 1.data to N.data of the folder that -o names.",
     option_parse_positive},
    {OPTION_FLAG, 0, "dry-run", NULL, AT(dry_run),
     "Print each event's attributes, and neither open nor run anything."},
    {0},
};

static struct error *print_attributes(struct settings *settings, struct invocation *invocation)
{
    struct capture_options *capture = &settings->capture;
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
    vector_for_each (spec, &capture->events.specs) {
        escape_text(&output, spec->name);
        output_string(&output, ": ");
        attr_print(&output, &spec->attr, ": ");
        if (spec->call_graph.mode == CALL_GRAPH_AUTO)
            output_printf(&output, ", user_stacks: %s",
                          spec->call_graph.walk == WALK_BY_COPY ? "copied"
                                                                : "walked in the kernel");
        output_char(&output, '\n');
    }
    return output_flush(&output);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    if (settings->cache_folder)
        setenv("PERF_BUILDID_DIR", settings->cache_folder, true);
    struct capture_options *capture = &settings->capture;
    if (settings->spans.functions.count) {
        if (!capture->events.specs.count && !capture->sampling.wall)
            TRY(event_specs_add_default(&capture->events.specs));
        struct probe_subject subject = {target_first_task(&capture->target), invocation->argv[0]};
        TRY(span_choice_events(&settings->spans, subject, &capture->events.specs,
                               &capture->sampling.switch_events));
    }
    if (settings->timeline) {
        TRY(event_specs_add_timeline(&settings->capture.events.specs));
        settings->capture.sampling.sample_cpu = settings->capture.sampling.switch_events = true;
    }
    if (settings->dry_run)
        return print_attributes(settings, invocation);
    if (settings->runs)
        return capture_to_folder(capture, &settings->save, settings->runs, invocation);
    return capture_to_file(&settings->capture, &settings->save, invocation);
}

static void release(void *untyped)
{
    struct settings *settings = untyped;
    event_options_release(&settings->capture.events);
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
            {"stint record -a -g -e block:block_rq_issue",
             "Find out who issues disk requests, until Ctrl-C."},
            {0}},
    .groups = (const struct option_group[]){{"Events", event_option_rows, AT(capture.events)},
                                            {"Sampling", sampling_option_rows, AT(capture)},
                                            {"Sampling", options, 0},
                                            {"Target", target_option_rows, AT(capture.target)},
                                            {"Output", save_option_rows, AT(save)},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'b', "branch-any"},
            {'j', "branch-filter"},
            {'I', "intr-regs"},
            {'n', "no-samples", "use 'stint stat'"},
            {'P', "period", "periods are recorded wherever they vary"},
            {'r', "realtime", "the buffers are drained at a raised priority where that is needed"},
            {'s', "stat", "use 'stint stat --per-thread'"},
            {'S', "snapshot", "use --switch-output"},
            {'v', "verbose", "use --dry-run"},
            {'W', "weight"},
            {0, "affinity"},
            {0, "aio"},
            {0, "all-kernel", "add :k to the events"},
            {0, "all-user", "add :u to the events"},
            {0, "aux-sample"},
            {0, "buildid-all"},
            {0, "clang-opt"},
            {0, "clang-path"},
            {0, "code-page-size"},
            {0, "control"},
            {0, "data-page-size"},
            {0, "debuginfod", "set DEBUGINFOD_URLS when you report"},
            {0, "exclude-perf", "use --filter"},
            {0, "group", "write the events in braces"},
            {0, "kcore"},
            {0, "kernel-callchains"},
            {0, "max-stack", "use --call-graph fp,DEPTH or the term max-stack"},
            {0, "mmap-flush"},
            {0, "namespaces"},
            {0, "no-bpf-event"},
            {0, "no-buffering"},
            {0, "num-thread-synthesize"},
            {0, "overwrite", "use --switch-output with --switch-max-files"},
            {0, "per-thread", "use -i"},
            {0, "pfm-events", "give those names to -e"},
            {0, "phys-data"},
            {0, "proc-map-timeout"},
            {0, "running-time"},
            {0, "strict-freq"},
            {0, "switch-output-event"},
            {0, "synth"},
            {0, "tail-synthesize"},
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
