#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"

#include "analysis/profile/descriptor_field.h"
#include "base/file.h"
#include "cli/commands/live_view.h"
#include "cli/commands/record_run.h"
#include "cli/options/input.h"
#include "cli/options/report_options.h"
#include "cli/options/view_options.h"
#include "cli/process/pager.h"
#include "syscall/selection.h"
#include "text/spans/slow_calls.h"
#include "text/spans/span_table.h"
#include "tui/sliced/sliced_view.h"
#include <unistd.h>

struct settings {
    struct span_choice choice;
    struct input_options input;
    struct capture_options capture;
    struct filter filter;
    struct report_options report;
    const char *output, *save;
    enum figure order;
    uint64_t least_duration, slowest;
    bool json, histogram, wall;
    enum view_choice view;
};

struct job {
    struct settings *settings;
    struct invocation *invocation;
    struct destination destination;
    struct profile_loader loader;
    struct query query;
};

#define AT(field) offsetof(struct settings, field)

static const struct option choice_options[] = {
#define PRESET(name, flag, help, ...)                                                              \
    {OPTION_FLAG, 0, flag, NULL, AT(choice.presets[PRESET_##name]), help},
#include "analysis/spans/presets.def"
#undef PRESET
    {OPTION_LIST, 0, "func", "[PATH:]SYMBOL", AT(choice.functions),
     "Entry to return of a user or kernel function."},
    {OPTION_STRING, 0, "begin", "EVENT", AT(choice.begin),
     "The event that begins a span of your own."},
    {OPTION_STRING, 0, "end", "EVENT", AT(choice.end), "The event that ends it."},
    {OPTION_LIST, 0, "via", "EVENT", AT(choice.stages),
     "An event on the way, which parts the span into stages."},
    {OPTION_STRING, 0, "key", "FIELD[=FIELD],...", AT(choice.key),
     "What ties an end to its begin: fields, tid, tgid or cpu. A=B names the begin's field and the "
     "end's. The default is the thread."},
    {0},
};

static const struct option output_options[] = {
    {OPTION_STRING, 0, "by", "KEYS", AT(report.sort),
     "Group by report's sort keys, stack, the begin's fields, or a system call's fd. The default "
     "is name."},
    {OPTION_ENUM, 's', "sort", "FIGURE", AT(order),
     "Order by total, count, avg, min, max, p50, p90, p99, errors or name.",
     .choices = figure_names},
    {OPTION_CALLBACK, 0, "duration", "MS", AT(least_duration), "Only spans at least this long.",
     option_parse_least_duration},
    {OPTION_FLAG, 0, "histogram", NULL, AT(histogram),
     "Show how each group's durations are spread."},
    {OPTION_UNSIGNED, 0, "slowest", "N", AT(slowest),
     "List the N longest spans, with their times and stacks."},
    {OPTION_FLAG, 0, "wall", NULL, AT(wall),
     "Show what the slowest 1% of the spans did, on and off the CPU, beside the usual ones."},
    {OPTION_DECIMAL, 0, "percent-limit", "PERCENT", AT(report.style.least_percent),
     "Leave out groups below this share."},
    {OPTION_FLAG, 'n', "show-nr-samples", NULL, AT(report.style.show_samples),
     "Show counts in call chains."},
    {OPTION_FLAG, 'q', "quiet", NULL, AT(report.style.quiet), "Leave out the comment lines."},
    {OPTION_STRING, 'o', "output", "FILE", AT(output), "Write the result to this file."},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print JSON."},
    {0},
};

static const struct option capture_options[] = {
    {OPTION_STRING, 0, "save", "FILE", AT(save), "Keep the recording."},
    {OPTION_CALLBACK, 0, "stacks", "MODE", AT(capture.sampling.call_graph),
     "How to take the begins' stacks, as record's --call-graph: auto (the default), fp, dwarf or "
     "no.",
     option_parse_call_graph},
    {OPTION_CALLBACK, 'm', "mmap-pages", "SIZE", AT(capture.sampling.ring_bytes),
     "Each CPU's buffer.", option_parse_ring_size},
    {OPTION_FLAG, 0, "payload", NULL, AT(capture.sampling.payload), PAYLOAD_HELP},
    {0},
};

/* -C and --pid choose what to capture, and with -i what to keep. */
static const struct option own_filter_options[] = {
    {OPTION_WORDS, 0, "comms", "NAMES", AT(filter.comms), "Only spans that these commands began."},
    {OPTION_WORDS, 0, "dsos", "NAMES", AT(filter.objects),
     "Only spans that began in these objects."},
    {OPTION_WORDS, 0, "symbols", "NAMES", AT(filter.symbols),
     "Only spans that began in these functions."},
    {OPTION_STRING, 0, "time", "RANGE", AT(filter.time),
     "Only the parts of spans that lie in this time, as in report."},
    {0},
};

static enum span_tasks tasks_shown(const struct job *job)
{
    const struct sort_keys *keys = &job->query.keys;
    if (job->settings->view == VIEW_TERMINAL || sort_keys_have(keys, "tid"))
        return SPANS_BY_THREAD;
    return sort_keys_have(keys, "pid") ? SPANS_BY_PROCESS : SPANS_BY_COMMAND;
}

static struct error *plan(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct report_options *report = &job->settings->report;
    job->query.max_stack = report->max_stack;
    const char *keys = report->sort                  ? report->sort
                       : job->loader.spans.has_kinds ? "name," FIELD_SPAN_KIND
                                                     : "name";
    TRY(sort_keys_parse(&job->query.keys, keys, &job->loader.profile, &recording->info.events));
    job->loader.spans.tasks = tasks_shown(job);
    return NULL;
}

static void job_init(struct job *job, struct catalog *catalog)
{
    const struct settings *settings = job->settings;
    profile_loader_init(&job->loader, catalog, &settings->filter, &settings->choice);
    job->loader.plan = plan;
    job->loader.context = job;
    job->loader.spans.least_duration = settings->least_duration;
    job->loader.spans.for_table = true;
    job->loader.spans.slowest_wanted = settings->slowest;
}

static void job_deinit(struct job *job)
{
    profile_loader_deinit(&job->loader);
    destination_deinit(&job->destination);
}

static struct error *print_result(struct job *job)
{
    struct settings *settings = job->settings;
    struct output *output = &job->destination.output;
    struct span_style style = {settings->report.style, settings->histogram};
    unsigned detail =
        report_options_detail(&settings->report, &job->query) |
        (choice_or(settings->report.inlines, true) && (settings->json || settings->slowest)
             ? FRAMES_INLINED
             : 0);
    if (!job->loader.profile.events.items[job->loader.spans.event].has_stacks &&
        !sort_keys_need_names(&job->query.keys))
        detail = FRAMES_NAMELESS;
    CLEANUP(span_report_deinit) struct span_report report;
    span_report_init(&report, &job->loader.spans, &job->query, detail, settings->order);
    profile_warn_of_caveats(&job->loader.profile, NULL);
    if (!settings->output)
        pager_start(job->invocation);
    if (settings->json) {
        struct json json = json_begin_document(output);
        span_report_json(&json, &report, &style);
        json_end_document(&json, job->invocation->warnings);
    } else {
        span_report_print(output, &report, &style);
    }
    return destination_finish(&job->destination);
}

static struct profile_view view_of(const struct job *job)
{
    return (struct profile_view){.query = job->query,
                                 .style = &job->settings->report.style,
                                 .unmatched_begins = job->loader.spans.unmatched_begins,
                                 .unmatched_ends = job->loader.spans.unmatched_ends,
                                 .order = job->settings->order};
}

static struct error *browse(struct job *job, const struct inputs *inputs)
{
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, inputs->catalog,
                     report_options_detail(&job->settings->report, &job->query));
    profile_warn_of_caveats(&job->loader.profile, NULL);
    CLEANUP(view_options_deinit)
    struct browser_options options = view_options(job->invocation, &inputs->paths);
    struct profile_view view = view_of(job);
    view.profile = &job->loader.profile;
    view.frames = &frames;
    view.bindings = sliced_bindings;
    view.recordings = inputs_recordings(inputs);
    view.filter = &job->settings->filter;
    view.spans = &job->settings->choice;
    spans_list_holders(&job->loader.spans);
    spans_set_idle_waits_apart(&job->loader.spans, &job->loader.profile);
    return profile_browse(&options, &view);
}

static struct error *plan_live(void *context, struct recording *recording,
                               struct live_profile *live)
{
    struct job *job = context;
    job_init(job, recording->catalog);
    job->loader.spans.for_table = false;
    job->loader.spans.holders.only_finds_idle = true;
    TRY(profile_loader_begin(&job->loader, recording));
    *live = (struct live_profile){&job->loader.profile, &job->loader.spans, view_of(job),
                                  report_options_detail(&job->settings->report, &job->query),
                                  NS_PER_SECOND};
    return NULL;
}

static struct error *compare_calls(struct job *job, struct inputs *inputs)
{
    const struct settings *settings = job->settings;
    const struct report_style *style = &settings->report.style;
    CLEANUP(slow_calls_deinit) struct slow_calls calls = {0};
    TRY(slow_calls_find(&calls, inputs_recordings(inputs),
                        span_choice_is_empty(&settings->choice) ? NULL : &settings->choice,
                        &settings->filter, settings->least_duration,
                        choice_or(settings->report.inlines, true) ? FRAMES_INLINED : 0));
    struct output *output = &job->destination.output;
    if (!settings->output)
        pager_start(job->invocation);
    if (settings->json) {
        struct json json = json_begin_document(output);
        slow_calls_json(&json, &calls, style->least_percent);
        json_end_document(&json, job->invocation->warnings);
    } else {
        slow_calls_print(output, &calls, style->least_percent, style->quiet);
    }
    return destination_finish(&job->destination);
}

static struct error *read_files(struct job *job)
{
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    TRY(inputs_open(&inputs, &job->settings->input, job->invocation));
    if (job->settings->wall)
        return compare_calls(job, &inputs);
    job_init(job, inputs.catalog);
    TRY(recordings_for_each(inputs_recordings(&inputs), profile_loader_add, &job->loader));
    return job->settings->view == VIEW_TERMINAL ? browse(job, &inputs) : print_result(job);
}

static struct error *read_live(struct job *job)
{
    struct settings *settings = job->settings;
    CLEANUP(capture_run_deinit) struct capture_run run = {0};
    TRY(capture_run_open(&run, &settings->capture,
                         session_options_for(job->invocation, &settings->capture.target,
                                             settings->json && !settings->output),
                         &settings->input.images, job->invocation));
    job_init(job, run.capture.catalog);
    TRY(capture_run_load(&run, &job->loader));
    return print_result(job);
}

/* Where BPF can help, the entry of each call gets the paths of its descriptors. */
static void capture_paths_if_shown(struct settings *settings)
{
    static const struct syscall_selection every_call;
    struct sampling_options *sampling = &settings->capture.sampling;
    CLEANUP(string_list_deinit) string_list keys = {0};
    string_list_split(&keys, settings->report.sort ?: "", ", ");
    if (!settings->choice.presets[PRESET_SYSCALLS] ||
        !string_list_contains(&keys, FIELD_DESCRIPTOR))
        return;
    sampling->syscalls = &every_call;
    sampling->syscall_contents = sampling->copies.descriptors = true;
}

static struct error *capture(struct job *job)
{
    struct settings *settings = job->settings;
    struct capture_options *options = &settings->capture;
    struct probe_subject subject = {target_first_task(&options->target), job->invocation->argv[0]};
    TRY(span_choice_events(&settings->choice, subject, &options->events.specs,
                           &options->sampling.switch_events));
    if (span_choice_needs_all_cpus(&settings->choice) && !options->target.all_cpus &&
        !options->target.cpus.count)
        warnings_add(job->invocation->warnings, "target",
                     "disk completions and interrupts happen in whatever task is running, so most "
                     "are missing; add -a");
    settings->choice.on_this_machine = options->sampling.sample_cpu = true;
    options->sampling.open_calls = true;
    capture_paths_if_shown(settings);
    if (options->sampling.call_graph.mode == CALL_GRAPH_UNSET)
        options->sampling.call_graph.mode = CALL_GRAPH_AUTO;
    if (!settings->save && settings->view == VIEW_TERMINAL)
        return live_view_run(&(struct live_view){.capture = options,
                                                 .images = &settings->input.images,
                                                 .in_terminal = true,
                                                 .plan = plan_live,
                                                 .context = job},
                             job->invocation);
    if (!settings->save && !settings->wall)
        return read_live(job);
    options->sampling.wall = settings->wall;
    AUTO_CLOSE int scratch = -1;
    if (!settings->save)
        TRY(file_open_scratch(&scratch));
    AUTO_FREE char *path =
        settings->save ? xstrdup(settings->save) : xasprintf("/dev/fd/%d", scratch);
    struct save_options save = {{path},
                                .quiet = settings->report.style.quiet || !settings->save,
                                .workload_to_stderr = settings->json && !settings->output};
    TRY(capture_to_file(options, &save, job->invocation));
    string_list_add(&settings->input.paths, path);
    return read_files(job);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    const struct target_options *target = &settings->capture.target;
    bool only_live = invocation->argc || target->all_cpus || target->user || target->cgroups ||
                     target->descendants;
    bool narrows = target->pids.count || target->tids.count || target->cpus.count;
    bool captures = !settings->input.paths.count && (only_live || narrows);
    if (!captures &&
        (only_live || settings->save || settings->capture.sampling.ring_bytes ||
         settings->capture.sampling.payload || settings->capture.sampling.call_graph.mode))
        return error_usage("this mixes reading a recording with capturing one; give -i, or else a "
                           "command, -p or -a");
    if (settings->save && !strcmp(settings->save, "-"))
        return error_usage("--save needs a file");
    const struct report_options *report = &settings->report;
    if (settings->wall &&
        (settings->histogram || settings->slowest || settings->order || report->sort ||
         report->graph || report->max_stack || report->style.show_samples))
        return error_usage("--wall has a table of its own; leave out --by, --sort, --histogram, "
                           "--slowest, -g, -n and --max-stack");
    const char *text_flag = settings->wall        ? "--wall"
                            : settings->json      ? "--json"
                            : settings->output    ? "-o"
                            : settings->histogram ? "--histogram"
                            : settings->slowest   ? "--slowest"
                                                  : NULL;
    TRY(view_choose(&settings->view, false, text_flag, invocation));
    TRY(report_options_settle(&settings->report, false, invocation));
    CLEANUP(job_deinit) struct job job = {settings, invocation};
    TRY(destination_open(&job.destination, settings->output, STDOUT_FILENO));
    if (captures)
        return capture(&job);
    settings->filter.pids = target->pids;
    settings->filter.tids = target->tids;
    settings->filter.cpus = target->cpus;
    return read_files(&job);
}

static void release(void *untyped)
{
    struct settings *settings = untyped;
    event_options_deinit(&settings->capture.events);
}

const struct command spans_command = {
    .name = "spans",
    .summary = "Pair events into durations, with the call stacks where they began",
    .usage = "[SPANS] [OPTIONS] [-i FILE]\nSPANS [OPTIONS] [--] COMMAND [ARGUMENTS]\nSPANS "
             "[OPTIONS] -p PID | -a",
    .description = "Pairs a begin event with its end, and adds up the time between them: by lock, "
                   "function, system call or any pair of your own. It reads a recording, or "
                   "captures by itself. With a recording and no pair, it finds the known pairs; "
                   "-p, -t and -C then narrow what is read.",
    .examples = (const struct example[]){{"stint spans --locks -- ./server",
                                          "Which lock is waited for longest, and from where."},
                                         {"stint spans --func parse_request --histogram -p 1234",
                                          "How long a function takes, until Ctrl-C."},
                                         {"stint spans --begin sched:sched_waking --end "
                                          "sched:sched_switch --key pid=next_pid -a",
                                          "A pair of your own, across threads."},
                                         {"stint spans -i perf.data --by comm,name --slowest 5",
                                          "Regroup a recording, and list its worst cases."},
                                         {0}},
    .groups = (const struct option_group[]){{"Spans", choice_options, 0},
                                            {"Input", input_option_rows, AT(input)},
                                            {"Capture", target_option_rows, AT(capture.target)},
                                            {"Capture", capture_options, 0},
                                            {"View", view_option_rows, AT(view)},
                                            {"Output", output_options, 0},
                                            {"Call chains", graph_option_rows, AT(report)},
                                            {"Filters", own_filter_options, 0},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = run,
    .release = release,
};
