#include <sys/ioctl.h>
#include <unistd.h>

#include "analysis/load/profile_loader.h"
#include "base/parse.h"
#include "cli/commands/live_view.h"
#include "cli/options/input.h"
#include "cli/options/report_options.h"
#include "cli/options/view_options.h"

#define SHORTEST_DELAY (10 * NS_PER_MS)
#define PRINTED_ENTRIES 20
#define LINES_AROUND_ENTRIES 11

struct settings {
    struct capture_options capture;
    struct input_options input;
    struct filter filter;
    struct report_options report;
    enum view_choice view;
    uint64_t delay, entries;
    bool zero, json;
};

struct job {
    struct settings *settings;
    struct invocation *invocation;
    struct profile_loader loader;
};

#define AT(field) offsetof(struct settings, field)

static struct error *parse_delay(void *field, const char *value)
{
    if (parse_duration(value, NS_PER_SECOND, field) && *(uint64_t *)field >= SHORTEST_DELAY &&
        *(uint64_t *)field <= INT64_MAX)
        return NULL;
    return error_usage("'%s' is not a number of seconds, or a time such as 500ms, from 10ms up",
                       value);
}

static const struct option options[] = {
    {OPTION_CALLBACK, 'd', "delay", "SECONDS", AT(delay),
     "The time between refreshes. The default is 1.", parse_delay},
    {OPTION_FLAG, 'z', "zero", NULL, AT(zero),
     "Start each refresh from zero. Otherwise older samples fade by an eighth each time."},
    {OPTION_UNSIGNED, 'E', "entries", "N", AT(entries), "Show only this many entries."},
    {OPTION_STRING, 's', "sort", "KEYS", AT(report.sort),
     "Group by these keys of 'stint report'. The default is dso,sym."},
    {OPTION_SWITCH, 0, "children", NULL, AT(report.children),
     "Count a sample for each of its callers too. The default with -g is yes.",
     .config = "top.children"},
    {OPTION_FLAG, 'n', "show-nr-samples", NULL, AT(report.style.show_samples),
     "Show sample counts in text too."},
    {OPTION_FLAG, 0, "show-total-period", NULL, AT(report.style.show_period),
     "Show the sum of periods."},
    {OPTION_DECIMAL, 0, "percent-limit", "PERCENT", AT(report.style.least_percent),
     "Leave out entries below this share."},
    {OPTION_UNSIGNED, 0, "max-stack", "N", AT(report.max_stack),
     "Use only the innermost N frames of each chain."},
    {OPTION_SWITCH, 0, "inline", NULL, AT(report.inlines),
     "Show inlined functions. The default is yes."},
    {OPTION_FLAG, 0, "json", NULL, AT(json), "Print a line of JSON at each refresh."},
    {0},
};

static const struct option filter_options[] = {
    {OPTION_FLAG, 'i', "no-inherit", NULL, AT(capture.target.no_inherit),
     "Do not follow new threads and child processes."},
    {OPTION_WORDS, 0, "comms", "NAMES", AT(filter.comms), "Only these commands."},
    {OPTION_WORDS, 0, "dsos", "NAMES", AT(filter.objects), "Only samples in these objects."},
    {OPTION_WORDS, 0, "symbols", "NAMES", AT(filter.symbols), "Only samples in these functions."},
    {OPTION_FLAG, 0, "force", NULL, AT(input.images.force),
     "Use JIT maps that belong to other users."},
    {0},
};

static void print_tables(const struct profile_view *view, const struct report_style *style,
                         struct output *output, struct json *json)
{
    for (uint32_t event = 0; event < view->profile->events.count; event++) {
        CLEANUP(profile_table_deinit) struct profile_table table;
        profile_table_build(&table, view->profile, event, view->frames, &view->query);
        if (table.whole.count && json)
            report_json_table(json, &table, style);
        else if (table.whole.count)
            report_print_table(output, &table, style);
    }
}

static struct error *print(void *context, const struct profile_view *view, uint64_t lost)
{
    const struct job *job = context;
    struct report_style style = *view->style;
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    if (job->settings->json) {
        struct json json = json_begin_document(&output);
        json_begin_array(&json, "events");
        print_tables(view, &style, &output, &json);
        json_end_array(&json);
        json_unsigned(&json, "lost", lost);
        json_end_document(&json, job->invocation->warnings);
        return output_flush(&output);
    }
    struct winsize size = {0};
    bool redraws = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row > LINES_AROUND_ENTRIES;
    style.graph.layout = LAYOUT_NONE;
    if (!style.most_entries)
        style.most_entries = redraws ? size.ws_row - LINES_AROUND_ENTRIES : PRINTED_ENTRIES;
    output_printf(&output, "%s# Total Lost Samples: %" PRIu64 "\n#\n",
                  redraws ? "\033[H\033[J" : "", lost);
    print_tables(view, &style, &output, NULL);
    return output_flush(&output);
}

static struct error *plan(void *context, struct recording *recording, struct live_profile *live)
{
    struct job *job = context;
    struct settings *settings = job->settings;
    struct report_options *report = &settings->report;
    bool any_stacks = false;
    vector_for_each (event, &recording->info.events.list)
        any_stacks |= event_has_stacks(*event);
    struct query query = {.filter = &settings->filter,
                          .max_stack = report->max_stack,
                          .children = any_stacks && choice_or(report->children, true)};
    profile_loader_init(&job->loader, recording->catalog, &settings->filter, NULL);
    job->loader.profile.without_chains = !any_stacks;
    TRY(report_options_settle(report, query.children, job->invocation));
    TRY(sort_keys_parse(&query.keys, report->sort, &job->loader.profile, &recording->info.events));
    TRY(profile_loader_begin(&job->loader, recording));
    report->style.most_entries = settings->entries;
    if (!any_stacks)
        report->style.graph.layout = LAYOUT_NONE;
    *live = (struct live_profile){&job->loader.profile,
                                  .view = {.query = query, .style = &report->style},
                                  .detail = report_options_detail(report, &query),
                                  .interval_ns = settings->delay,
                                  .zeroing = settings->zero,
                                  .print = print,
                                  .context = job};
    return NULL;
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    TRY(view_choose(&settings->view, true, settings->json ? "--json" : NULL, invocation));
    settings->capture.sampling.sample_cpu = strcasestr(settings->report.sort, "cpu");
    struct job job = {settings, invocation};
    struct error *error = live_view_run(
        &(struct live_view){&settings->capture, &settings->input.images,
                            settings->view == VIEW_TERMINAL, settings->json, plan, &job},
        invocation);
    profile_loader_deinit(&job.loader);
    return error;
}

static void release(void *untyped)
{
    event_options_deinit(&((struct settings *)untyped)->capture.events);
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch where the time goes, as it happens",
    .usage = "[OPTIONS] [-a | -p PID | -t TID]\n[OPTIONS] [--] COMMAND [ARGUMENTS]",
    .description = "Samples the whole machine, or a command or a process, and shows the report of "
                   "the last few seconds. On a terminal it is the browser of 'stint report', and ? "
                   "lists its keys; elsewhere it prints a table at each refresh.",
    .examples =
        (const struct example[]){
            {"stint top", "Watch the whole machine."},
            {"stint top -g -p 1234", "Watch one process, with its call chains."},
            {"stint top -e page-faults -s comm,sym -- ./program", "See what touches new memory."},
            {"stint top --stdio -d 5 -E 10 >top.log", "Log the ten hottest functions."},
            {0}},
    .groups = (const struct option_group[]){{"Events", event_option_rows, AT(capture.events)},
                                            {"Sampling", sampling_option_rows, AT(capture)},
                                            {"Target", target_option_rows, AT(capture.target)},
                                            {"View", view_option_rows, AT(view)},
                                            {"Output", options, 0},
                                            {"Filters", filter_options, 0},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'b', "branch-any"},
            {'D', "dump-symtab"},
            {'f', "count-filter", "use --percent-limit"},
            {'j', "branch-filter"},
            {'K', "hide_kernel_symbols", "add :u to the event"},
            {'M', "disassembler-style", "use 'stint annotate'"},
            {'r', "realtime", "the buffers are drained at a raised priority where that is needed"},
            {'U', "hide_user_symbols", "add :k to the event, or press k"},
            {'v', "verbose"},
            {'w', "column-widths"},
            {0, "addr2line", "stint reads debug information itself"},
            {0, "branch-history"},
            {0, "all-cgroups", "use -G"},
            {0, "asm-raw"},
            {0, "demangle-kernel"},
            {0, "fields", "use --sort, -n and --show-total-period"},
            {0, "group", "write the events in braces"},
            {0, "group-sort-idx"},
            {'H', "hierarchy", "press g to regroup, and t or d to zoom in"},
            {0, "ignore-callees"},
            {0, "ignore-vmlinux"},
            {0, "namespaces"},
            {0, "no-bpf-event"},
            {0, "num-thread-synthesize"},
            {0, "objdump"},
            {0, "overwrite"},
            {0, "percentage", "press F"},
            {0, "prefix"},
            {0, "prefix-strip"},
            {0, "proc-map-timeout"},
            {0, "raw-trace", "sort by the fields"},
            {0, "show-on-off-events"},
            {0, "source", "press a"},
            {0, "stitch-lbr"},
            {0, "switch-off"},
            {0, "switch-on"},
            {0, "sym-annotate", "press a"},
            {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .defaults = &(const struct settings){.report.sort = "dso,sym", .delay = NS_PER_SECOND},
    .run = run,
    .release = release,
};
