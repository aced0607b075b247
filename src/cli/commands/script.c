#include "text/records/script.h"
#include "base/parse.h"
#include "cli/options/input.h"
#include "cli/process/pager.h"
#include "text/description.h"
#include "text/records/dump.h"

struct settings {
    struct input_options input;
    struct filter filter;
    struct script_style style;
    bool header, header_only, dump, no_itrace;
};

static struct error *parse_fields(void *field, const char *value)
{
    return script_fields_parse(field, value);
}

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_CALLBACK, 'F', "fields", "FIELDS", AT(style.fields),
     "What to print, of " SCRIPT_FIELD_NAMES
     ". +FIELD and -FIELD change the default. hw:, sw: or trace: in front "
     "limits it to those events.",
     parse_fields},
    {OPTION_FLAG, 'G', "hide-call-graph", NULL, AT(style.hide_chains), "Leave out call chains."},
    {OPTION_UNSIGNED, 0, "max-stack", "N", AT(style.max_stack),
     "Print at most N frames of each chain."},
    {OPTION_FLAG, 0, "no-inline", NULL, AT(style.no_inline), "Leave out inlined frames."},
    {OPTION_FLAG, 0, "ns", NULL, AT(style.nanoseconds), "Print times to the nanosecond."},
    {OPTION_FLAG, 0, "reltime", NULL, AT(style.since_first), "Count times from the first line."},
    {OPTION_FLAG, 0, "deltatime", NULL, AT(style.since_previous),
     "Count each time from the line before."},
    {OPTION_FLAG, 0, "full-source-path", NULL, AT(style.full_source_paths),
     "Print source files with their folders."},
    {OPTION_FLAG, 0, "show-task-events", NULL, AT(style.show_tasks),
     "Also print forks, exits and new names."},
    {OPTION_FLAG, 0, "show-mmap-events", NULL, AT(style.show_mmaps), "Also print mappings."},
    {OPTION_FLAG, 0, "show-lost-events", NULL, AT(style.show_lost),
     "Also print where events were lost."},
    {OPTION_FLAG, 0, "show-switch-events", NULL, AT(style.show_switches),
     "Also print context switches."},
    {OPTION_FLAG, 0, "show-cgroup-events", NULL, AT(style.show_cgroups), "Also print cgroups."},
    {OPTION_FLAG, 'D', "dump-raw-trace", NULL, AT(dump),
     "Print every record as the file has it, with its bytes."},
    {OPTION_FLAG, 0, "header", NULL, AT(header), "Start with the recording's header."},
    {OPTION_FLAG, 0, "header-only", NULL, AT(header_only), "Print only the header."},
    {OPTION_FLAG, 0, "no-itrace", NULL, AT(no_itrace),
     "Do not decode hardware traces, which stint never does."},
    {0},
};

/* perf's scripts for which an export stands in. */
static const struct {
    const char *name, *instead;
} known_scripts[] = {
    {"flamegraph", "html -o flamegraph.html"},
    {"stackcollapse", "folded"},
    {"gecko", "chrome -o trace.json"},
};

static struct error *refuse_script(const struct invocation *invocation)
{
    const char *first = invocation->argv[0];
    bool has_verb = invocation->argc > 1 && (!strcmp(first, "report") || !strcmp(first, "record"));
    const char *name = invocation->argv[has_verb];
    for (size_t i = 0; i < ARRAY_SIZE(known_scripts); i++) {
        if (after_prefix(name, known_scripts[i].name))
            return error_usage("perf's script '%s' is not in stint; use %s'stint export %s'", name,
                               strcmp(first, "report") ? "'stint record -g', and then " : "",
                               known_scripts[i].instead);
    }
    return error_usage("perf's scripts, such as '%s', are not in stint; pipe 'stint export jsonl' "
                       "into your own",
                       name);
}

static struct error *run(void *untyped, struct invocation *invocation)
{
    const struct settings *settings = untyped;
    if (invocation->argc)
        return refuse_script(invocation);
    if (settings->style.since_first && settings->style.since_previous)
        return error_usage("--reltime does not go with --deltatime; give one of them");
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    CLEANUP(recording_destroyp) struct recording *recording = NULL;
    TRY(inputs_open(&inputs, &settings->input, invocation));
    inputs_hide_progress(&inputs);
    TRY(inputs_open_single(&inputs, &recording));
    pager_start(invocation);
    AUTO_OUTPUT struct output output = OUTPUT_STDOUT;
    if (settings->header || settings->header_only)
        header_print(&output, recording);
    if (settings->dump && !settings->header_only)
        return dump_print(recording, &output);
    if (!settings->header_only)
        TRY(script_print(recording, &settings->filter, &settings->style, &output));
    return output_flush(&output);
}

const struct command script_command = {
    .name = "script",
    .summary = "Print a recording's samples in time order",
    .usage = "[OPTIONS]",
    .description =
        "Prints each sample of a recording, with its call chain or its tracepoint fields, "
        "in the layout of perf script, so that the tools that read that can read this.",
    .examples =
        (const struct example[]){
            {"stint script", "Print perf.data."},
            {"stint script -F comm,tid,time,ip,sym --ns", "Choose the fields."},
            {"stint script -F +srcline --comms server", "Add source lines, for one command."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            {"Output", options, 0},
                                            {"Filters", filter_option_rows, AT(filter)},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Filters", narrowing_option_rows, AT(input)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .refused =
        (const struct refused_option[]){
            {'s', "script", "pipe 'stint export jsonl' into your own"},
            {'g', "gen-script", "pipe 'stint export jsonl' into your own"},
            {'l', "list"},
            {'a', "all-cpus", "record with 'stint record -a'"},
            {'L', "Latency"},
            {'I', "show-info", "use --header"},
            {'v', "verbose"},
            {0, "addr2line", "stint reads debug information itself"},
            {0, "unwind-style", "stint has its own unwinder"},
            {0, "itrace", "stint does not decode hardware traces"},
            {0, "call-trace"},
            {0, "call-ret-trace"},
            {0, "insn-trace"},
            {0, "xed"},
            {0, "graph-function"},
            {0, "max-blocks"},
            {0, "dlfilter"},
            {0, "dlarg"},
            {0, "list-dlfilters"},
            {0, "debug-mode"},
            {0, "dump-unsorted-raw-trace"},
            {0, "merge-callchains", "deferred call chains are always joined to their samples"},
            {0, "per-event-dump"},
            {0, "addr-range"},
            {0, "stop-bt"},
            {0, "stitch-lbr"},
            {0, "demangle-kernel"},
            {0, "show-kernel-path"},
            {0, "show-bpf-events"},
            {0, "show-namespace-events"},
            {0, "show-round-events"},
            {0, "show-text-poke-events"},
            {0, "show-on-off-events"},
            {0, "switch-on"},
            {0, "switch-off"},
            {0, "guestmount"},
            {0, "guestvmlinux"},
            {0, "guestkallsyms"},
            {0, "guestmodules"},
            {0, "guest-code"},
            {0}},
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = run,
};
