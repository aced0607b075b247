#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "analysis/profile/census.h"
#include "analysis/profile/event_choice.h"
#include "cli/options/input.h"
#include "cli/options/report_options.h"
#include "cli/options/view_options.h"
#include "cli/process/pager.h"
#include "text/description.h"
#include "tui/profile_screen.h"

struct settings {
    struct input_options input;
    struct filter filter;
    struct report_options report;
    enum view_choice view;
    bool spans, json, header, header_only, stats, inverted;
    bool no_branch_stack, no_itrace;
};

struct job {
    struct settings *settings;
    struct invocation *invocation;
    struct profile_loader loader;
    struct query query;
    bool shows_chains;
    struct output headers; /* text, or the elements of a JSON array */
    struct json json_headers;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print JSON."},
    {OPTION_FLAG, 0, "spans", NULL, AT(spans),
     "Pair the recording's known begin and end events, and weigh each begin by the time to its "
     "end."},
    {OPTION_FLAG, 'G', "inverted", NULL, AT(inverted), "Show callers first in call chains."},
    {OPTION_FLAG, 0, "header", NULL, AT(header), "Start with the recording's header."},
    {OPTION_FLAG, 0, "header-only", NULL, AT(header_only), "Print only the header."},
    {OPTION_FLAG, 0, "stats", NULL, AT(stats),
     "Count the records by type, and the samples by event."},
    {OPTION_FLAG, 0, "no-branch-stack", NULL, AT(no_branch_stack),
     "Report samples, not their branch records, as stint always does."},
    {OPTION_FLAG, 0, "no-itrace", NULL, AT(no_itrace),
     "Do not decode hardware traces, which stint never does."},
    {0},
};

static bool shows_names(const struct job *job)
{
    return sort_keys_need_names(&job->query.keys) || job->shows_chains ||
           job->settings->filter.symbol_part;
}

/* The first recording decides the defaults. */
static struct error *plan(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct event_table *events = &recording->info.events;
    struct report_options *report = &job->settings->report;
    bool any_stacks = false, only_tracepoints = true, any_branches = false;
    vector_for_each (event, &events->list) {
        any_stacks |= event_has_stacks(*event);
        only_tracepoints &= (*event)->format || event_is_dummy(*event);
        any_branches |= (*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
                        !((*event)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    }
    job->query = (struct query){.filter = &job->settings->filter,
                                .max_stack = report->max_stack,
                                .children = any_stacks && choice_or(report->children, true)};
    TRY(report_options_settle(report, job->query.children || job->settings->inverted,
                              job->invocation));
    bool shows_chains = report->style.graph.layout != LAYOUT_NONE;
    if (!any_stacks && shows_chains && report->graph)
        warnings_add(job->invocation->warnings, "no_chains",
                     "there are no call chains to show; record with -g");
    if (any_branches && !job->settings->no_branch_stack)
        warnings_add(job->invocation->warnings, "branches",
                     "this is a report of the samples; stint does not report their branch records, "
                     "which 'stint script -F +brstack' prints");
    job->loader.profile.without_chains = !shows_chains && !job->query.children;
    only_tracepoints &= events->list.items[0]->format != NULL;
    /* perf groups tracepoints by their text alone, which mixes the call chains of all commands. */
    const char *usual = !only_tracepoints ? "comm,dso,sym" : any_stacks ? "comm,trace" : "trace";
    usual = event_lacks_threads(events->list.items[0]) ? "sym" : usual;
    const char *keys = report->sort ? report->sort : job->settings->spans ? "comm,name" : usual;
    return sort_keys_parse(&job->query.keys, keys, &job->loader.profile, events);
}

static struct error *add_recording(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct settings *settings = job->settings;
    TRY(profile_loader_begin(&job->loader, recording));
    vector_for_each (event, &recording->info.events.list)
        job->shows_chains |=
            event_has_stacks(*event) && settings->report.style.graph.layout != LAYOUT_NONE;
    job->loader.profile.catalog->loads_kernel_early = shows_names(job);
    if (!settings->header_only)
        TRY(profile_loader_read(&job->loader, recording));
    if (settings->json)
        header_json(&job->json_headers, NULL, recording);
    else if (settings->header || settings->header_only || settings->view == VIEW_TERMINAL)
        header_print(&job->headers, recording);
    return NULL;
}

static void print_tables(struct job *job, struct output *output, struct json *json)
{
    const struct profile *profile = &job->loader.profile;
    const struct report_options *report = &job->settings->report;
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, profile->catalog,
                     shows_names(job) ? report_options_detail(report, &job->query)
                                      : FRAMES_NAMELESS);
    profile_warn_of_caveats(profile, shows_names(job));
    CLEANUP(rows_by_event_deinit) rows_by_event rows = rows_by_event_list(profile);
    AUTO_VECTOR int_list events = {0};
    error_discard(profile_list_events(profile, NULL, &events));
    if (events.count && profile->events.items[events.items[0]].is_wall_clock &&
        !narrowing_is_empty(&job->settings->input.narrowing))
        events.count = 1;
    vector_for_each (index, &events) {
        uint32_t event = (uint32_t)*index;
        struct query query = job->query;
        query.rows = &rows.items[event];
        CLEANUP(profile_table_deinit) struct profile_table table;
        profile_table_build(&table, profile, event, &frames, &query);
        if (json)
            report_json_table(json, &table, &report->style);
        else
            report_print_table(output, &table, &report->style);
    }
}

static void print_json(struct job *job, struct output *output)
{
    struct json json = json_begin_document(output);
    json_begin_array(&json, "recordings");
    output_bytes(output, job->headers.data, job->headers.size);
    json_end_array(&json);
    if (!job->settings->header_only) {
        json_begin_array(&json, "events");
        print_tables(job, output, &json);
        json_end_array(&json);
        json_unsigned(&json, "lost", job->loader.profile.lost);
    }
    if (job->settings->spans) {
        json_unsigned(&json, "unmatched_begins", job->loader.spans.unmatched_begins);
        json_unsigned(&json, "unmatched_ends", job->loader.spans.unmatched_ends);
    }
    json_end_document(&json, job->invocation->warnings);
}

static void print_text(struct job *job, struct output *output)
{
    output_bytes(output, job->headers.data, job->headers.size);
    if (job->settings->header_only)
        return;
    if (!job->settings->report.style.quiet) {
        if (!job->headers.size)
            output_string(
                output, "# To display the recording's header, use --header or --header-only.\n#\n");
        output_printf(output, "#\n# Total Lost Samples: %" PRIu64 "\n#\n",
                      job->loader.profile.lost);
        if (job->settings->spans)
            output_printf(
                output, "# Unmatched: %" PRIu64 " begin%s, %" PRIu64 " end%s\n#\n",
                job->loader.spans.unmatched_begins, plural(job->loader.spans.unmatched_begins),
                job->loader.spans.unmatched_ends, plural(job->loader.spans.unmatched_ends));
    }
    print_tables(job, output, NULL);
}

static struct error *print_stats(const struct settings *settings, struct inputs *inputs,
                                 struct invocation *invocation, struct output *output)
{
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    AUTO_FREE uint64_t *samples = NULL;
    TRY(inputs_open_single(inputs, &recording));
    TRY(census_take(recording, &samples));
    inputs_hide_progress(inputs);
    if (settings->json) {
        struct json json = json_begin_document(output);
        record_counts_json(&json, recording, samples);
        json_end_document(&json, invocation->warnings);
    } else {
        record_counts_print(output, recording, samples);
    }
    return output_flush(output);
}

static struct error *browse(struct job *job, const struct inputs *inputs)
{
    const struct report_options *report = &job->settings->report;
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, inputs->catalog, report_options_detail(report, &job->query));
    profile_warn_of_caveats(&job->loader.profile, true);
    CLEANUP(view_options_release)
    struct browser_options view = view_options(job->invocation, &inputs->paths);
    view.header = output_as_string(&job->headers);
    return profile_browse(&view,
                          &(struct profile_view){&job->loader.profile, &frames, job->query,
                                                 &report->style, job->loader.spans.unmatched_begins,
                                                 job->loader.spans.unmatched_ends});
}

/* The flag, if any, that asks for something that only text has. */
static const char *text_flag(const struct settings *settings)
{
    return settings->json                     ? "--json"
           : settings->stats                  ? "--stats"
           : settings->header_only            ? "--header-only"
           : settings->header                 ? "--header"
           : settings->report.style.separator ? "-t"
           : settings->report.widths.count    ? "-w"
                                              : NULL;
}

static struct error *report(struct job *job, struct inputs *inputs, struct output *output)
{
    TRY(recordings_for_each(inputs_recordings(inputs), add_recording, job));
    if (!job->loader.profile.rows.count && !job->settings->header_only)
        warn_of_emptiness(job->invocation->warnings, "there are no samples to report",
                          "record for longer or at a higher -F, or widen --time and --cpu");
    if (job->settings->view == VIEW_TERMINAL && job->loader.profile.rows.count)
        return browse(job, inputs);
    pager_start(job->invocation);
    if (job->settings->json)
        print_json(job, output);
    else
        print_text(job, output);
    return output_flush(output);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    TRY(view_choose(&settings->view, true, text_flag(settings), invocation));
    TRY(inputs_open(&inputs, &settings->input, invocation));
    if (settings->stats)
        return print_stats(settings, &inputs, invocation, &output);

    struct job job = {settings, invocation, .headers = OUTPUT_MEMORY,
                      .json_headers = {&job.headers}};
    /* Shares are of the whole, so spans too must leave the rest of the filter to the query. */
    const struct filter *filter = &settings->filter;
    const struct filter range = {
        .cpus = filter->cpus, .time = filter->time, .weight = filter->weight};
    profile_loader_init(&job.loader, inputs.catalog, settings->spans ? &range : filter,
                        settings->spans ? &known_spans : NULL);
    job.loader.plan = plan;
    job.loader.context = &job;
    struct error *error = report(&job, &inputs, &output);
    profile_loader_deinit(&job.loader);
    output_deinit(&job.headers);
    return error;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where a recording's time went",
    .usage = "[OPTIONS]",
    .description =
        "Adds up the samples of a recording by command, object and function, with their "
        "call chains: one table for each event. Several -i, or a folder of recordings, are merged.",
    .examples =
        (const struct example[]){
            {"stint report", "Report perf.data."},
            {"stint report --no-children -g none", "Just the functions that the samples fell in."},
            {"stint report -n --sort comm -g flat",
             "Each command's whole call chains, with counts."},
            {"stint report --sort srcline --dsos server", "The hot lines of one binary."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            {"View", view_option_rows, AT(view)},
                                            {"Output", options, 0},
                                            {"Table", table_option_rows, AT(report)},
                                            {"Call chains", graph_option_rows, AT(report)},
                                            {"Filters", filter_option_rows, AT(filter)},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Filters", weight_option_rows, AT(filter)},
                                            {"Filters", narrowing_option_rows, AT(input)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'b', "branch-stack", "'stint script -F +brstack' prints branch records"},
            {'D', "dump-raw-trace", "use 'stint script' or --stats"},
            {'F', "fields", "use --sort, -n and --show-total-period"},
            {'I', "show-info", "use --header"},
            {'m', "modules", "module symbols are always loaded"},
            {'M', "disassembler-style"},
            {'p', "parent", "use --children"},
            {'x', "exclude-other"},
            {'T', "threads", "use --sort tid"},
            {'U', "hide-unresolved"},
            {'v', "verbose"},
            {0, "asm-raw"},
            {0, "branch-history"},
            {0, "demangle-kernel"},
            {0, "disable-order"},
            {0, "full-source-path"},
            {0, "group", "each event has a table of its own"},
            {0, "group-sort-idx"},
            {0, "gtk", "use 'stint export html'"},
            {0, "hierarchy", "give --sort one key at a time, with --comms or --dsos"},
            {0, "ignore-callees"},
            {0, "ignore-vmlinux"},
            {0, "itrace", "stint does not decode hardware traces"},
            {0, "mem-mode"},
            {0, "mmaps", "use 'stint script --show-mmap-events'"},
            {0, "ns"},
            {0, "objdump"},
            {0, "percent-type"},
            {0, "percentage", "shares are always of all samples"},
            {0, "prefix"},
            {0, "prefix-strip"},
            {0, "pretty"},
            {0, "raw-trace", "sort by the fields"},
            {0, "samples"},
            {0, "show-cpu-utilization", "use --sort dso"},
            {0, "show-on-off-events"},
            {0, "show-ref-call-graph"},
            {0, "skip-empty", "empty events are always left out"},
            {0, "socket-filter", "use --cpu"},
            {0, "source"},
            {0, "stdio-color", "set color.ui"},
            {0, "stitch-lbr"},
            {0, "switch-off"},
            {0, "switch-on"},
            {0, "tasks", "use 'stint script --show-task-events'"},
            {0, "time-quantum", "use --time"},
            {0, "total-cycles"},
            {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
