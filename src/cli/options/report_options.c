#include "cli/options/report_options.h"

#include "base/parse.h"
#include "cli/process/pager.h"

#define WIDEST_COLUMN 4096
#define AT(field) offsetof(struct report_options, field)

static struct error *parse_graph(void *field, const char *value)
{
    struct graph_style trial = GRAPH_STYLE_DEFAULT;
    *(const char **)field = value;
    return graph_style_parse(&trial, value);
}

static struct error *parse_widths(void *field, const char *value)
{
    CLEANUP(string_list_deinit) string_list parts = {0};
    string_list_split(&parts, value, ",");
    vector_for_each (part, &parts) {
        uint64_t width;
        if (!parse_unsigned(*part, &width) || width > WIDEST_COLUMN)
            return error_usage("'%s' is not a width from 0 to %d", *part, WIDEST_COLUMN);
        vector_push((int_list *)field, (int)width);
    }
    return NULL;
}

const struct option graph_option_rows[] = {
    {OPTION_CALLBACK, 'g', "call-graph", "STYLE", AT(graph),
     "How call chains are shown: graph|fractal|flat|folded|none[,MIN%[,LIMIT]][,caller|callee]"
     "[,function|srcline][,percent|period|count]. The default is graph,0.5.",
     parse_graph, .implied = "graph", .takes_next_word = true},
    {OPTION_UNSIGNED, 0, "max-stack", "N", AT(max_stack),
     "Use only the innermost N frames of each chain."},
    {OPTION_SWITCH, 0, "inline", NULL, AT(inlines), "Show inlined functions. The default is yes."},
    {0},
};

const struct option table_option_rows[] = {
    {OPTION_STRING, 's', "sort", "KEYS", AT(sort),
     "Group by these: comm, pid or tid (the thread), tgid (the process), cpu, dso, sym, srcline, "
     "srcfile, host, file, name, stack, time, cgroup, waker, cmdline, parent, weight, "
     "parallelism, trace, or a tracepoint's field. The default is "
     "comm,dso,sym; for tracepoints it is trace, with comm in front if they have call chains.",
     .config = "report.sort_order"},
    {OPTION_SWITCH, 0, "children", NULL, AT(children),
     "Count a sample for each of its callers too. The default is yes where there are call chains.",
     .config = "report.children"},
    {OPTION_FLAG, 'n', "show-nr-samples", NULL, AT(style.show_samples),
     "Show sample counts, in the table and in call chains."},
    {OPTION_FLAG, 0, "show-total-period", NULL, AT(style.show_period), "Show the sum of periods."},
    {OPTION_DECIMAL, 0, "percent-limit", "PERCENT", AT(style.least_percent),
     "Leave out entries below this share.", .config = "report.percent-limit"},
    {OPTION_STRING, 't', "field-separator", "TEXT", AT(style.separator),
     "Part the columns with this, without padding. With , or ; names are quoted as in CSV."},
    {OPTION_RANGES, 'w', "column-widths", "WIDTHS", AT(widths),
     "The width of each column; 0 leaves one alone.", parse_widths},
    {OPTION_FLAG, 'q', "quiet", NULL, AT(style.quiet), "Leave out the comment lines."},
    {0},
};

struct error *report_options_settle(struct report_options *options, bool children,
                                    const struct invocation *invocation)
{
    const struct configuration *configuration = invocation->configuration;
    struct graph_style *graph = &options->style.graph;
    *graph = (struct graph_style)GRAPH_STYLE_DEFAULT;
    static const char *const word_keys[] = {"call-graph.print-type", "call-graph.order",
                                            "call-graph.sort-key"};
    for (size_t i = 0; i < ARRAY_SIZE(word_keys); i++)
        TRY(graph_style_parse(graph, configuration_string(configuration, word_keys[i], "")));
    graph->least_percent =
        configuration_decimal(configuration, "call-graph.threshold", graph->least_percent);
    graph->most_branches = configuration_unsigned(configuration, "call-graph.print-limit", 0);
    /* As in perf, the limit on entries is also the default for chains. */
    if (options->style.least_percent > 0)
        graph->least_percent = options->style.least_percent;
    TRY(graph_style_parse(graph, options->graph ? options->graph : ""));
    if (!graph->order_given)
        graph->tree.order = children ? TREE_CALLER : TREE_CALLEE;
    graph->with_counts = options->style.show_samples;
    options->style.widths = &options->widths;
    options->style.colour = colour_wanted(invocation);
    return NULL;
}

unsigned report_options_detail(const struct report_options *options, const struct query *query)
{
    const struct graph_style *graph = &options->style.graph;
    bool shows_chains = graph->layout != LAYOUT_NONE;
    bool uses_chains = shows_chains || query->children || sort_keys_have(&query->keys, "stack");
    return sort_keys_detail(&query->keys) |
           (shows_chains && graph->tree.by_line ? FRAMES_LINES : 0) |
           (uses_chains && choice_or(options->inlines, true) ? FRAMES_INLINED : 0);
}
