#include "cli/commands/export_run.h"

static struct error *parse_base(void *field, const char *value)
{
    return perf_file_expand(value, field);
}

#define AT(field) offsetof(struct export_settings, field)

static const struct option options[] = {
    {OPTION_STRING, 'o', "output", "FILE", AT(output),
     "The file or folder to write. The default is standard output."},
    {OPTION_STRING, 'e', "event", "NAME", AT(options.event),
     "Only this event of the recording. A format with one kind of weight otherwise takes the first "
     "that has samples."},
    {OPTION_FLAG, 0, "count", NULL, AT(options.count), "Weigh by samples, not by their periods."},
    {OPTION_FLAG, 0, "spans", NULL, AT(options.spans),
     "Export spans and their durations, not samples."},
    {OPTION_LIST, 0, "base", "FILE", AT(options.base), "Show the change from this recording.",
     parse_base},
    {OPTION_STRING, 0, "title", "TEXT", AT(options.title), "The heading of the page."},
    {OPTION_FLAG, 0, "locks", NULL, AT(options.locks),
     "Make the page's spans the waits for each lock, not system calls."},
    {OPTION_STRING, 0, "begin", "EVENT", AT(options.begin),
     "Make the page's spans a pair of your own, which this event begins."},
    {OPTION_STRING, 0, "end", "EVENT", AT(options.end), "The event that ends it."},
    {OPTION_STRING, 0, "key", "FIELD[=FIELD],...", AT(options.key),
     "What ties an end to its begin, as in spans. The default is the thread."},
    {OPTION_FLAG, 0, "sources", NULL, AT(options.sources),
     "Put the source lines that are on the stacks into the page."},
    {OPTION_FLAG, 0, "open", NULL, AT(options.open), "Show the page in a web browser."},
    {OPTION_FLAG, 0, "no-inline", NULL, AT(options.no_inline), "Leave out inlined frames."},
    {OPTION_UNSIGNED, 0, "max-stack", "N", AT(options.max_stack),
     "Use only the innermost N frames of each chain."},
    {OPTION_FLAG, 0, "all", NULL, AT(options.all),
     "Also convert forks, exits, new names and mappings."},
    {OPTION_FLAG, 0, "tod", NULL, AT(options.tod), "Use wall-clock time."},
    {OPTION_FLAG, 0, "arguments", NULL, AT(options.arguments), EXPORT_ARGUMENTS_HELP},
    {0},
};

static struct error *run(void *settings, struct invocation *invocation)
{
    const struct export_format *format;
    TRY(export_format_find(invocation->argv[0], &format));
    if (invocation->argc > 1)
        return error_usage(
            "unexpected word '%s'; name the recording with -i and the result with -o",
            invocation->argv[1]);
    return export_run(format, settings, invocation);
}

const struct command export_command = {
    .name = "export",
    .summary = "Write a recording for another viewer or a database",
    .usage = "FORMAT [OPTIONS]",
    .description =
        "Writes a recording as a flame graph (svg, folded), a page (html), a profile (pprof), a "
        "timeline (chrome, ctf, lttng) or rows (jsonl, csv). Without a format it lists them. "
        "Several -i, or a folder of recordings, are merged. An option that the format has no use "
        "for is refused.",
    .examples =
        (const struct example[]){
            {"stint export html -o profile.html --open", "Explore perf.data in a browser."},
            {"stint export svg -o flame.svg", "A flame graph of perf.data."},
            {"stint export svg --base old.data -i new.data -o change.svg", "What changed."},
            {"stint export pprof -i recordings/ -o all.pb.gz", "Merge a folder for pprof."},
            {"stint export csv --spans -o spans.csv", "A row for each span."},
            {0}},
    .groups = (const struct option_group[]){{"Input", input_option_rows, AT(input)},
                                            STORE_OPTION_GROUPS(AT(input.selection)),
                                            {"Output", options, 0},
                                            {"Filters", filter_option_rows, AT(filter)},
                                            {"Filters", frame_option_rows, AT(filter)},
                                            {"Filters", weight_option_rows, AT(filter)},
                                            {"Filters", narrowing_option_rows, AT(input)},
                                            {"Symbols", symbol_option_rows, AT(input)},
                                            {0}},
    .operands = OPERANDS_MIXED,
    .settings_size = sizeof(struct export_settings),
    .run = run,
};
