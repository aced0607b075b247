#include "text/diff.h"
#include "analysis/load/profile_loader.h"
#include "analysis/profile/caveats.h"
#include "cli/options/input.h"
#include "cli/options/view_options.h"
#include "cli/process/pager.h"
#include "event/lacks.h"
#include "import/remote/address.h"
#include "text/diff_markdown.h"
#include "tui/screens/diff_screen.h"

#define MOST_CAUSES_NAMED 10

struct settings {
    struct input_options input;
    struct filter filter;
    struct diff_options diff;
    struct diff_style style;
    const char *sort;
    double fail_above; /* negative if there is no limit */
    enum view_choice view;
    bool spans, no_inline, json, markdown, period;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_STRING, 's', "sort", "KEYS", AT(sort),
     "Match by these keys of 'stint report'. The default is dso,sym, or name with --spans."},
    {OPTION_STRING, 'e', "event", "NAME", AT(diff.event),
     "Only this event. The default is each that both recordings have."},
    {OPTION_FLAG, 0, "children", NULL, AT(diff.query.children),
     "Count a sample for each of its callers too."},
    {OPTION_FLAG, 0, "no-inline", NULL, AT(no_inline), "Leave inlined functions out of callers."},
    {OPTION_FLAG, 0, "spans", NULL, AT(spans), "Compare the durations of spans, not samples."},
    {OPTION_DECIMAL, 0, "fail-above", "PERCENT", AT(fail_above),
     "Exit with status 1 if the total or a row grew by more than this much of its old weight, and "
     "beyond noise, or if a run failed."},
    {OPTION_DECIMAL, 0, "percent-limit", "PERCENT", AT(diff.least_percent),
     "Neither show nor judge rows that are below this share in both recordings."},
    {OPTION_FLAG, 'b', "baseline-only", NULL, AT(diff.old_only), "Leave out rows that are new."},
    {OPTION_ENUM, 'c', "compute", "ORDER", AT(diff.order),
     "Order rows by the size of their change (delta-abs, the default), by growth (delta) or by "
     "ratio.",
     .choices = (const char *const[]){"delta-abs", "delta", "ratio", NULL}},
    {OPTION_FLAG, 'p', "period", NULL, AT(period), "Show periods, as stint always does."},
    {OPTION_FLAG, 'q', "quiet", NULL, AT(style.quiet), "Leave out the comment lines."},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print JSON."},
    {OPTION_FLAG, 0, "markdown", NULL, AT(markdown), "Print a table for a pull request."},
    {OPTION_FLAG, 'f', "force", NULL, AT(input.force),
     "Use recordings and JIT maps that belong to other users."},
    {0},
};

/* perf diff gives its filters other letters than perf report does. */
static const struct option filter_rows[] = {
    {OPTION_WORDS, 'C', "comms", "NAMES", AT(filter.comms), "Only these commands.",
     filter_parse_names},
    {OPTION_WORDS, 'd', "dsos", "NAMES", AT(filter.objects), "Only samples in these objects.",
     filter_parse_names},
    {OPTION_WORDS, 'S', "symbols", "NAMES", AT(filter.symbols), "Only samples in these functions.",
     filter_parse_names},
    {OPTION_RANGES, 0, "pid", "PID", AT(filter.pids), "Only these processes."},
    {OPTION_RANGES, 0, "tid", "TID", AT(filter.tids), "Only these threads."},
    {OPTION_RANGES, 0, "cpu", "LIST", AT(filter.cpus), "Only these CPUs, as in 0,2-3."},
    {OPTION_STRING, 0, "time", "RANGE", AT(filter.time),
     "Only this time, as in 'stint report'. OLD:NEW gives each recording a range of its own."},
    {0},
};

struct side {
    struct profile_loader loader;
    struct runs runs;
    struct filter filter;
    char *time;
};

struct job {
    struct settings *settings;
    struct side old, new;
    struct diff diff;
    struct gate gate;
};

static void job_deinit(struct job *job)
{
    gate_deinit(&job->gate);
    diff_deinit(&job->diff);
    runs_deinit(&job->old.runs);
    runs_deinit(&job->new.runs);
    profile_loader_deinit(&job->old.loader);
    profile_loader_deinit(&job->new.loader);
    free(job->old.time);
    free(job->new.time);
}

static void prepare_side(struct side *side, const struct settings *settings,
                         struct catalog *catalog, bool is_old)
{
    const char *time = settings->filter.time, *colon = time ? strchr(time, ':') : NULL;
    side->runs.loader = &side->loader;
    side->filter = settings->filter;
    if (colon) {
        side->time = is_old ? xstrndup(time, (size_t)(colon - time)) : xstrdup(colon + 1);
        side->filter.time = *side->time ? side->time : NULL;
    }
    catalog->loads_kernel_early = true;
    profile_loader_init(&side->loader, catalog, &side->filter,
                        settings->spans ? &known_spans : NULL);
    side->loader.spans.weighs_own_time = settings->diff.query.children;
    side->loader.profile.chosen_event = settings->diff.event;
    side->loader.profile.without_chains =
        !settings->diff.query.children && settings->view == VIEW_TEXT;
}

/* The first recording says which tracepoint fields there are. Both profiles need the dimensions. */
static struct error *plan(void *context, struct recording *recording)
{
    struct job *job = context;
    const struct event_table *events = &recording->info.events;
    struct settings *settings = job->settings;
    struct sort_keys *keys = &settings->diff.query.keys;
    TRY(events_require_keys(events, recording->name, settings->sort));
    AUTO_FREE char *usual = events_usable_keys(events, settings->spans ? "name" : "dso,sym");
    const char *text = settings->sort ?: usual;
    TRY(sort_keys_parse(keys, text, &job->old.loader.profile, events));
    TRY(sort_keys_parse(keys, text, &job->new.loader.profile, events));
    bool inlines = !job->new.loader.profile.without_chains && !settings->no_inline;
    settings->diff.detail = sort_keys_detail(keys) | (inlines ? FRAMES_INLINED : 0);
    settings->diff.query.filter = &settings->filter;
    return NULL;
}

/* Keys that the old side has must be in the new one too. */
static struct error *check_keys(void *context, struct recording *recording)
{
    const struct sort_keys *keys = &((struct job *)context)->settings->diff.query.keys;
    for (size_t i = 0; i < keys->count; i++)
        TRY(events_require_keys(&recording->info.events, recording->name, keys->keys[i].name));
    return NULL;
}

static struct error *read_side(struct job *job, struct side *side, struct inputs *inputs,
                               const char *path)
{
    side->loader.plan = side == &job->old ? plan : check_keys;
    side->loader.context = job;
    string_list_deinit(&inputs->paths);
    TRY(perf_file_expand(path, &inputs->paths));
    struct error *error = recordings_for_each(inputs_recordings(inputs), runs_add, &side->runs);
    /* Messages leave out an address's parameters, which may be all that tells the sides apart. */
    return error && is_store_address(path)
               ? error_wrap(error, "the %s side", side == &job->old ? "old" : "new")
               : error;
}

static void describe_excess(struct output *list, struct excess excess)
{
    diff_print_labels(list, excess.table, excess.row);
    output_string(list, ": ");
    diff_print_cell(list, excess.table, excess.row, DIFF_RATIO);
    output_string(list, ", ");
    diff_print_cell(list, excess.table, excess.row, DIFF_CHANGE);
    output_printf(list, " of %s", excess.table->new.event.name);
}

/* Damage alone is left to the exit status that every command gives for it. */
static struct error *report_verdict(const struct gate *gate)
{
    AUTO_OUTPUT struct output list = OUTPUT_MEMORY;
    size_t count = gate->failures.count ?: gate->excesses.count;
    for (size_t i = 0; i < MIN(count, MOST_CAUSES_NAMED); i++) {
        output_string(&list, "\n  ");
        if (gate->failures.count)
            output_string(&list, gate->failures.items[i]);
        else
            describe_excess(&list, gate->excesses.items[i]);
    }
    if (count > MOST_CAUSES_NAMED)
        output_printf(&list, "\n  and %zu more", count - MOST_CAUSES_NAMED);
    if (gate->failures.count)
        return error_create(
            "these runs failed or are incomplete, so they prove nothing; record them again:%s",
            output_as_string(&list));
    return count ? error_create("these grew by more than %g%%:%s", gate->percent,
                                output_as_string(&list))
                 : NULL;
}

static void warn_of_failures(const struct runs *runs, struct warnings *warnings)
{
    vector_for_each (failure, &runs->failures)
        warnings_add(warnings, "failed_run", "%s, so the two sides may not show the same work",
                     *failure);
}

static struct error *compare(struct job *job, struct warnings *warnings)
{
    struct settings *settings = job->settings;
    settings->diff.old_runs = &job->old.runs;
    settings->diff.new_runs = &job->new.runs;
    struct error *error =
        diff_build(&job->diff, &job->old.loader.profile, &job->new.loader.profile, &settings->diff);
    if (error || settings->fail_above < 0) {
        warn_of_failures(&job->old.runs, warnings);
        warn_of_failures(&job->new.runs, warnings);
    }
    TRY(error);
    if (settings->fail_above >= 0 && diff_is_empty(&job->diff))
        return error_create("the filters keep no sample of either side, so there is nothing to "
                            "judge; check their names, and use --focus for a function whose "
                            "time is in its callees");
    const struct frame_table *names =
        sort_keys_have(&settings->diff.query.keys, "sym") ? &job->diff.frames : NULL;
    profile_warn_of_caveats(&job->old.loader.profile, names);
    profile_warn_of_caveats(&job->new.loader.profile, names);
    spans_warn_of_unmatched(&job->old.loader.spans);
    spans_warn_of_unmatched(&job->new.loader.spans);
    if (settings->fail_above >= 0)
        gate_judge(&job->gate, &job->diff, &settings->diff, settings->fail_above, warnings);
    return NULL;
}

static struct error *browse(struct job *job, struct invocation *invocation)
{
    CLEANUP(view_options_deinit) struct browser_options view = view_options(invocation, NULL);
    return diff_browse(&view, &(struct diff_view){&job->diff, &job->old.loader.profile,
                                                  &job->new.loader.profile, &job->settings->diff});
}

static struct error *show(struct job *job, struct invocation *invocation)
{
    struct settings *settings = job->settings;
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    settings->style.colour = colour_wanted(invocation);
    const struct gate *gate = settings->fail_above >= 0 ? &job->gate : NULL;
    pager_start(invocation);
    if (settings->json) {
        struct json json = json_begin_document(&output);
        diff_json(&json, &job->diff, gate);
        json_end_document(&json, invocation->warnings);
    } else if (settings->markdown) {
        diff_print_markdown(&output, &job->diff, gate, invocation->warnings);
    } else {
        diff_print(&output, &job->diff, &settings->style);
    }
    return output_flush(&output);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    int count = invocation->argc;
    if (count > 2)
        return error_usage("diff compares two recordings, and %d are named; put the runs of each "
                           "side in a folder",
                           count);
    if (settings->json && settings->markdown)
        return error_usage("--json and --markdown each choose the output; give only one");
    const char *text_flag = settings->json ? "--json" : settings->markdown ? "--markdown" : NULL;
    TRY(view_choose(&settings->view, false, text_flag, invocation));
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    settings->input.selection.by_host = keys_name_hosts(settings->sort);
    TRY(inputs_open(&inputs, &settings->input, invocation));
    inputs.narrowing.of_spans = settings->spans;
    CLEANUP(job_deinit) struct job job = {settings};
    prepare_side(&job.old, settings, inputs.catalog, true);
    prepare_side(&job.new, settings, inputs.catalog, false);
    TRY(read_side(&job, &job.old, &inputs, count == 2 ? invocation->argv[0] : "perf.data.old"));
    TRY(read_side(&job, &job.new, &inputs, count ? invocation->argv[count - 1] : "perf.data"));
    TRY(compare(&job, invocation->warnings));
    TRY((settings->view == VIEW_TERMINAL ? browse : show)(&job, invocation));
    return report_verdict(&job.gate);
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Compare two recordings",
    .usage = "[OPTIONS] [[OLD] NEW]",
    .description =
        "Shows how much each function's time changed, absolutely and as a share, and marks what is "
        "within noise. Functions are matched across rebuilt and renamed binaries. OLD is "
        "perf.data.old and NEW is perf.data unless they are named, and each may be a folder of "
        "runs, as from 'stint record --repeat'.",
    .examples =
        (const struct example[]){
            {"stint diff", "Compare the last two recordings."},
            {"stint diff --children before.data after.data", "Count what functions call, too."},
            {"stint diff --fail-above 10 --markdown main/ branch/",
             "Fail a CI job if anything became 10% slower in repeated runs."},
            {0}},
    .groups = (const struct option_group[]){{"Comparison", options, 0},
                                            STORE_OPTION_GROUPS(AT(input.selection)),
                                            {"View", view_option_rows, AT(view)},
                                            {"Filters", filter_rows, 0},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Filters", weight_option_rows, AT(filter)},
                                            {"Filters", narrowing_option_rows, AT(input)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused =
        (const struct refused_option[]){{'D', "dump-raw-trace", "use 'stint script'"},
                                        {'F', "formula", "the columns hold both weights"},
                                        {'m', "modules", "module symbols are always loaded"},
                                        {'o', "order", "use --compute"},
                                        {'t', "field-separator", "use --json"},
                                        {'v', "verbose"},
                                        {0, "cycles-hist"},
                                        {0, "percentage", "shares are always of all samples"},
                                        {0, "stream", "use 'stint export svg --base'"},
                                        {0}},
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.fail_above = -1},
    .run = run,
};
