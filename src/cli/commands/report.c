#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "analysis/profile/census.h"
#include "analysis/profile/event_choice.h"
#include "base/parallel.h"
#include "cli/options/input.h"
#include "cli/options/question_options.h"
#include "cli/options/view_options.h"
#include "cli/process/pager.h"
#include "text/description.h"
#include "text/records/dump.h"
#include "tui/sliced/sliced_view.h"

struct settings {
    struct input_options input;
    struct filter filter;
    struct report_options report;
    struct question_options question;
    enum view_choice view;
    enum colour_choice colour;
    bool spans, json, header, header_only, stats, dump, inverted, no_itrace;
    int verbosity;
};

struct job {
    struct settings *settings;
    struct invocation *invocation;
    struct profile_loader loader;
    struct question question;
    bool has_one_input, shows_chains;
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
    {OPTION_FLAG, 'D', "dump-raw-trace", NULL, AT(dump),
     "Print every record as the file has it, with its bytes."},
    {OPTION_COUNT, 'v', "verbose", NULL, AT(verbosity),
     "Show each object's path, and where in it each function starts."},
    {OPTION_FLAG, 0, "no-itrace", NULL, AT(no_itrace),
     "Do not decode hardware traces, which stint never does."},
    {0},
};

static bool shows_names(const struct job *job)
{
    return sort_keys_need_names(&job->question.query.keys) || job->shows_chains ||
           job->settings->filter.symbol_part;
}

static unsigned frame_detail(const struct job *job, bool with_names)
{
    const struct settings *settings = job->settings;
    return (with_names ? report_options_detail(&settings->report, &job->question.query)
                       : FRAMES_NAMELESS) |
           (settings->verbosity ? FRAMES_PLACES : 0);
}

static void warn_of_unused(const struct job *job, const struct event_table *events)
{
    const struct settings *settings = job->settings;
    bool any_stacks = false, any_branches = false;
    vector_for_each (event, &events->list) {
        any_stacks |= event_has_stacks(*event);
        any_branches |= (*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK &&
                        !((*event)->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
    }
    if (!any_stacks && settings->report.graph && settings->report.style.graph.layout != LAYOUT_NONE)
        warnings_add(job->invocation->warnings, "no_chains",
                     "there are no call chains to show; record with -g");
    if (any_branches && settings->question.branches == CHOICE_DEFAULT)
        warnings_add(job->invocation->warnings, "branches",
                     "this is a report of the samples; -b reports their branch records");
}

/* The first recording decides the defaults. */
static struct error *plan(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct event_table *events = &recording->info.events;
    struct settings *settings = job->settings;
    struct report_options *report = &settings->report;
    struct profile *profile = &job->loader.profile;
    const struct query *query = &job->question.query;
    TRY(event_name_check(events, settings->question.event));
    /* A weight is asked for to see which code has it. */
    const char *keys = settings->spans           ? "comm,name"
                       : settings->filter.weight ? "comm,dso,sym"
                                                 : NULL;
    profile->without_chains = true;
    TRY(question_plan(&job->question, report, keys, profile, events));
    TRY(report_options_settle(report, query->children || settings->inverted, job->invocation));
    report->style.colour = colour_chosen(settings->colour, job->invocation);
    if (profile->mode == PROFILE_OF_BRANCHES && !report->graph)
        report->style.graph.layout = LAYOUT_NONE;
    profile->without_chains &= report->style.graph.layout == LAYOUT_NONE && !query->children;
    warn_of_unused(job, events);
    return NULL;
}

static struct error *add_recording(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct settings *settings = job->settings;
    TRY(profile_loader_begin(&job->loader, recording));
    vector_for_each (event, &recording->info.events.list)
        job->shows_chains |=
            event_has_stacks(*event) && settings->report.style.graph.layout != LAYOUT_NONE;
    struct catalog *catalog = recording->catalog;
    catalog->loads_kernel_early = shows_names(job);
    catalog->loads_binaries_early = shows_names(job) && job->has_one_input;
    catalog->early_detail = frame_detail(job, true) & ~FRAMES_PLACES;
    if (!settings->header_only)
        TRY(profile_loader_read(&job->loader, recording));
    if (settings->json)
        header_json(&job->json_headers, NULL, recording);
    else if (settings->header || settings->header_only || settings->view == VIEW_TERMINAL)
        header_print(&job->headers, recording);
    return NULL;
}

struct caveat_job {
    const struct profile *profile;
    const struct frame_table *names;
};

static void *warn_of_caveats(void *context)
{
    const struct caveat_job *job = context;
    profile_warn_of_caveats(job->profile, job->names);
    return NULL;
}

static struct error *print_tables(struct job *job, struct output *output, struct json *json)
{
    const struct profile *profile = &job->loader.profile;
    const struct report_style *style = &job->settings->report.style;
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, profile->catalog, frame_detail(job, shows_names(job)));
    /* Building a table keeps only one thread busy. */
    struct caveat_job asked = {profile, shows_names(job) ? &frames : NULL};
    CLEANUP(side_job_wait) struct side_job caveats;
    side_job_start(&caveats, warn_of_caveats, &asked);
    CLEANUP(rows_by_event_deinit) rows_by_event rows = rows_by_event_list(profile);
    AUTO_VECTOR int_list events = {0}, together = {0};
    error_discard(profile_list_events(profile, profile->chosen_event, &events));
    if (events.count && profile->events.items[events.items[0]].is_wall_clock &&
        !narrowing_is_empty(&job->settings->input.narrowing))
        events.count = 1;
    while (events.count) {
        TRY(question_next_events(&job->question, &events, &together));
        CLEANUP(sheet_deinit) struct sheet sheet;
        sheet_build(&sheet, &job->question.plan, profile, &together, &rows, &frames,
                    &job->question.query);
        if (json)
            report_json_sheet(json, &sheet, style);
        else
            report_print_sheet(output, &sheet, style);
    }
    return NULL;
}

static void print_losses(struct output *output, const struct profile *profile)
{
    if (profile_knows_losses(profile))
        output_printf(output, "#\n# Total Lost Samples: %" PRIu64 "\n#\n", profile->lost);
    else
        output_string(output, "#\n# Total Lost Samples: not known\n#\n");
}

static struct error *print_json(struct job *job, struct output *output)
{
    struct json json = json_begin_document(output);
    json_begin_array(&json, "recordings");
    output_bytes(output, job->headers.data, job->headers.size);
    json_end_array(&json);
    if (!job->settings->header_only) {
        json_begin_array(&json, "events");
        TRY(print_tables(job, output, &json));
        json_end_array(&json);
        if (profile_knows_losses(&job->loader.profile))
            json_unsigned(&json, "lost", job->loader.profile.lost);
    }
    if (job->settings->spans) {
        json_unsigned(&json, "unmatched_begins", job->loader.spans.unmatched_begins);
        json_unsigned(&json, "unmatched_ends", job->loader.spans.unmatched_ends);
    }
    json_end_document(&json, job->invocation->warnings);
    return NULL;
}

static struct error *print_text(struct job *job, struct output *output)
{
    output_bytes(output, job->headers.data, job->headers.size);
    if (job->settings->header_only)
        return NULL;
    if (!job->settings->report.style.quiet) {
        if (!job->headers.size)
            output_string(
                output, "# To display the recording's header, use --header or --header-only.\n#\n");
        print_losses(output, &job->loader.profile);
        if (job->settings->spans)
            output_printf(
                output, "# Unmatched: %" PRIu64 " begin%s, %" PRIu64 " end%s\n#\n",
                job->loader.spans.unmatched_begins, plural(job->loader.spans.unmatched_begins),
                job->loader.spans.unmatched_ends, plural(job->loader.spans.unmatched_ends));
    }
    return print_tables(job, output, NULL);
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

static struct error *dump(struct inputs *inputs, struct invocation *invocation,
                          struct output *output)
{
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    inputs_hide_progress(inputs);
    TRY(inputs_open_single(inputs, &recording));
    pager_start(invocation);
    return dump_print(recording, output);
}

static struct error *browse(struct job *job, const struct inputs *inputs)
{
    const struct report_options *report = &job->settings->report;
    CLEANUP(frame_table_deinit) struct frame_table frames;
    frame_table_init(&frames, inputs->catalog, frame_detail(job, true));
    profile_warn_of_caveats(&job->loader.profile, &frames);
    CLEANUP(view_options_deinit)
    struct browser_options view = view_options(job->invocation, &inputs->paths);
    view.header = output_as_string(&job->headers);
    struct profile_view shown = {&job->loader.profile,
                                 &frames,
                                 job->question.query,
                                 &report->style,
                                 job->loader.spans.unmatched_begins,
                                 job->loader.spans.unmatched_ends,
                                 .bindings = sliced_bindings,
                                 .recordings = inputs_recordings(inputs),
                                 .filter = &job->settings->filter,
                                 .spans = &known_spans};
    return profile_browse(&view, &shown);
}

/* The flag, if any, that asks for something that only text has. */
static const char *text_flag(const struct settings *settings)
{
    return settings->json                     ? "--json"
           : settings->stats                  ? "--stats"
           : settings->dump                   ? "-D"
           : settings->header_only            ? "--header-only"
           : settings->header                 ? "--header"
           : settings->report.style.separator ? "-t"
           : settings->report.widths.count    ? "-w"
                                              : question_text_flag(&settings->question);
}

static struct error *check_flags(const struct settings *settings)
{
    const struct question_options *question = &settings->question;
    const char *of_text = settings->dump        ? "-D"
                          : question->hierarchy ? "--hierarchy"
                          : question->group     ? "--group"
                                                : NULL;
    if (settings->json && of_text)
        return error_usage(
            "--json does not go with %s, which is a layout of text; leave one of them out",
            of_text);
    const char *mode = question->branches == CHOICE_YES ? "-b"
                       : question->memory               ? "--mem-mode"
                                                        : NULL;
    if (settings->spans && (mode || question->event))
        return error_usage("%s is for samples, and --spans reports none; give only one",
                           mode ?: "--event");
    if (settings->filter.weight && mode)
        return error_usage("%s and --weight each choose the weight; give only one", mode);
    return NULL;
}

static struct error *report(struct job *job, struct inputs *inputs, struct output *output)
{
    job->has_one_input = inputs->paths.count == 1;
    TRY(recordings_for_each(inputs_recordings(inputs), add_recording, job));
    if (!job->loader.profile.rows.count && !job->settings->header_only)
        warn_of_emptiness(job->invocation->warnings, "there are no samples to report",
                          "record for longer or at a higher -F, or widen --time and --cpu");
    if (job->settings->view == VIEW_TERMINAL && job->loader.profile.rows.count)
        return browse(job, inputs);
    pager_start(job->invocation);
    TRY(job->settings->json ? print_json(job, output) : print_text(job, output));
    return output_flush(output);
}

/* A store that need not tell stacks apart answers for a thousand hosts with a thousand rows. */
static void ask_store_for_enough(struct settings *settings)
{
    const struct report_options *report = &settings->report;
    const struct question_options *question = &settings->question;
    struct store_selection *selection = &settings->input.selection;
    selection->by_host = keys_name_hosts(report->sort) || keys_name_hosts(question->fields);
    selection->without_stacks = keys_name_no_code(report->sort) && !question->fields &&
                                settings->view == VIEW_TEXT && report->graph &&
                                !strcmp(report->graph, "none") && !question->parent &&
                                !question->exclude_other && !question->cpu_modes &&
                                !filter_looks_at_code(&settings->filter);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    TRY(check_flags(settings));
    TRY(view_choose(&settings->view, true, text_flag(settings), invocation));
    ask_store_for_enough(settings);
    TRY(inputs_open(&inputs, &settings->input, invocation));
    inputs.narrowing.of_spans = settings->spans;
    if (settings->stats)
        return print_stats(settings, &inputs, invocation, &output);
    if (settings->dump)
        return dump(&inputs, invocation, &output);

    struct job job = {settings, invocation,
                      .question = {&settings->question, .query.filter = &settings->filter},
                      .headers = OUTPUT_MEMORY, .json_headers = {&job.headers}};
    /* Shares are of the whole, so spans too must leave the rest of the filter to the query. */
    const struct filter *filter = &settings->filter;
    const struct filter range = {
        .cpus = filter->cpus, .time = filter->time, .weight = filter->weight};
    profile_loader_init(&job.loader, inputs.catalog, settings->spans ? &range : filter,
                        settings->spans ? &known_spans : NULL);
    job.loader.spans.weighs_own_time = true;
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
            {"stint report -H --sort comm,dso,sym",
             "Each command by object, and each object by function."},
            {"stint report --focus parse --ignore malloc",
             "What happens below parse, except in malloc."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            STORE_OPTION_GROUPS(AT(input.selection)),
                                            {"View", view_option_rows, AT(view)},
                                            {"View", colour_option_rows, AT(colour)},
                                            {"Output", options, 0},
                                            {"Table", table_option_rows, AT(report)},
                                            {"Table", question_option_rows, AT(question)},
                                            {"Call chains", graph_option_rows, AT(report)},
                                            {"Filters", filter_option_rows, AT(filter)},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Filters", weight_option_rows, AT(filter)},
                                            {"Filters", narrowing_option_rows, AT(input)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'I', "show-info", "use --header"},
            {'m', "modules", "module symbols are always loaded"},
            {'M', "disassembler-style"},
            {'T', "threads", "use --sort tid"},
            {'U', "hide-unresolved"},
            {0, "addr2line", "stint reads debug information itself"},
            {0, "addr2line-style", "stint reads debug information itself"},
            {0, "asm-raw"},
            {0, "branch-history"},
            {0, "demangle-kernel"},
            {0, "disable-order"},
            {0, "full-source-path"},
            {0, "group-sort-idx", "choose the event with -e"},
            {0, "gtk", "use 'stint export html'"},
            {0, "ignore-callees", "use --parent"},
            {0, "ignore-vmlinux"},
            {0, "itrace", "stint does not decode hardware traces"},
            {0, "mmaps", "use 'stint script --show-mmap-events'"},
            {0, "objdump"},
            {0, "percent-type"},
            {0, "prefix"},
            {0, "prefix-strip"},
            {0, "pretty"},
            {0, "raw-trace", "sort by the fields"},
            {0, "samples"},
            {0, "show-on-off-events"},
            {0, "show-ref-call-graph"},
            {0, "skip-empty", "empty events are always left out"},
            {0, "socket-filter", "use --cpu"},
            {0, "source"},
            {0, "stitch-lbr"},
            {0, "switch-off"},
            {0, "switch-on"},
            {0, "tasks", "use 'stint script --show-task-events'"},
            {0, "total-cycles"},
            {0, "unwind-style", "stint has its own unwinder"},
            {0}},
    .settings_size = sizeof(struct settings),
    .run = run,
};
