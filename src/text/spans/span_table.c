#include "text/spans/span_table.h"

#include "base/escape.h"
#include "text/amount.h"
#include "text/spans/span_figures.h"

#define BAR_WIDTH 40
#define FIGURE_WIDTH 11

static void print_figures(struct output *output, const struct statistics *durations, uint64_t whole)
{
    output_percent(output, figure_value(durations, FIGURE_TOTAL), whole, 9);
    for (size_t i = 0; i < ARRAY_SIZE(span_columns); i++) {
        uint64_t figure = figure_value(durations, span_columns[i].figure);
        output_char(output, ' ');
        if (span_columns[i].is_time)
            print_duration(output, (double)figure, AMOUNT_ALIGNED, FIGURE_WIDTH - 1);
        else
            output_unsigned(output, figure, FIGURE_WIDTH - 3);
    }
}

static void print_histogram(struct output *output, const struct statistics *durations)
{
    uint64_t counts[POWERS], most = 1;
    struct interval used = durations_by_power(durations, counts);
    for (uint64_t power = used.from; power < used.until; power++)
        most = MAX(most, counts[power]);
    for (uint64_t power = used.from; power < used.until; power++) {
        long bar = (long)((counts[power] * BAR_WIDTH + most - 1) / most);
        print_duration(output, (double)power_start(power), AMOUNT_ALIGNED, 22);
        output_string(output, " - ");
        print_duration(output, (double)power_start(power + 1), AMOUNT_ALIGNED, 9);
        output_unsigned(output, counts[power], 10);
        output_string(output, " |");
        output_repeat(output, '#', bar);
        output_repeat(output, ' ', BAR_WIDTH - bar);
        output_string(output, "|\n");
    }
    output_char(output, '\n');
}

/* The entry's labels, or the headings for NULL. */
static void print_labels(struct output *output, const struct profile_table *table,
                         const struct entry *entry, const size_t *widths)
{
    const struct sort_keys *keys = &table->query.keys;
    for (size_t key = 0; key < keys->count; key++) {
        AUTO_FREE char *text =
            entry ? span_label(table, entry, key) : xstrdup(keys->keys[key].heading);
        output_string(output, "  ");
        escape_text_padded(output, text, key + 1 < keys->count ? -(int)widths[key] : 0);
    }
    output_char(output, '\n');
}

static void measure_labels(const struct profile_table *table, size_t *widths)
{
    for (size_t key = 0; key < table->query.keys.count; key++) {
        widths[key] = MAX(widths[key], escaped_width(table->query.keys.keys[key].heading));
        vector_for_each (entry, &table->entries) {
            AUTO_FREE char *text = span_label(table, entry, key);
            widths[key] = MAX(widths[key], escaped_width(text));
        }
    }
}

static void print_heading(struct output *output, const struct span_report *report,
                          const struct span_style *style, const size_t *widths)
{
    const struct profile_table *table = &report->main.finished;
    const struct spans *spans = report->spans;
    output_printf(output, "# %" PRIu64 " span%s of ", table->shown.count,
                  plural(table->shown.count));
    escape_text(output, table->event.name);
    output_string(output, ", ");
    print_duration(output, (double)table->shown.weight, AMOUNT_ALIGNED, 0);
    output_string(output, " in all");
    if (report->main.open.shown.count)
        output_printf(output, "; %" PRIu64 " more still open", report->main.open.shown.count);
    output_printf(output, "\n# %" PRIu64 " unmatched begin%s", spans->unmatched_begins,
                  plural(spans->unmatched_begins));
    if (spans->cut_by_loss)
        output_printf(output, " (%" PRIu64 " where events were lost)", spans->cut_by_loss);
    if (spans->abandoned)
        output_printf(output, " (%" PRIu64 " never returned)", spans->abandoned);
    output_printf(output, ", %" PRIu64 " unmatched end%s", spans->unmatched_ends,
                  plural(spans->unmatched_ends));
    if (profile_knows_losses(spans->profile))
        output_printf(output, ", %" PRIu64 " lost event%s", spans->profile->lost,
                      plural(spans->profile->lost));
    output_char(output, '\n');
    if (spans->is_net)
        output_string(output, "# The events' own cost was measured, and is taken off.\n");
    const struct graph_style *graph = &style->report.graph;
    if (table->event.has_stacks && graph->layout != LAYOUT_NONE)
        output_printf(
            output, "# Call chains are those of the begins, weighted by time: %s, %s first.\n",
            graph_style_legend(graph), graph->tree.order == TREE_CALLER ? "callers" : "callees");
    output_string(output, "#\n#   share");
    for (size_t i = 0; i < ARRAY_SIZE(span_columns); i++)
        output_printf(output, " %*s", span_columns[i].is_time ? FIGURE_WIDTH - 1 : FIGURE_WIDTH - 3,
                      figure_names[span_columns[i].figure]);
    print_labels(output, table, NULL, widths);
}

static void print_stages(struct output *output, const struct span_report *report,
                         const struct entry *entry)
{
    for (size_t i = 0; i < report->stage_count; i++) {
        const struct statistics *durations = span_report_stage(report, entry, i);
        print_figures(output, durations ? durations : &(struct statistics){0},
                      report->main.finished.whole.weight);
        output_string(output, "    ");
        escape_text(output, report->stages[i].event.name);
        output_char(output, '\n');
    }
}

static void print_frame(void *output, const struct named_frame *frame)
{
    output_repeat(output, ' ', 16);
    escape_text(output, frame->name);
    output_string(output, frame->inlined ? " (inlined)\n" : "\n");
}

static void print_slowest(struct output *output, const struct span_report *report)
{
    const struct spans *spans = report->spans;
    const struct catalog *catalog = spans->profile->catalog;
    output_printf(output, "\n# The %zu slowest, with the time when each began\n",
                  spans->slowest.count);
    vector_for_each (span, &spans->slowest) {
        const struct thread *thread = catalog_thread(catalog, span->key.thread);
        print_duration(output, (double)span->duration, AMOUNT_ALIGNED, 12);
        output_printf(output, "  at %" PRIu64 ".%06" PRIu64 "  ", span->start / NS_PER_SECOND,
                      span->start % NS_PER_SECOND / 1000);
        escape_text(output, catalog_name(catalog, span->key.name));
        output_string(output, "  in ");
        escape_text(output, catalog_name(catalog, thread->comm));
        output_printf(output, " (%d)", thread->tid);
        if (span->failed)
            output_printf(output, "  failed with %" PRId64, span->result);
        output_char(output, '\n');
        span_walk_stack(report, span, false, print_frame, output);
    }
}

static bool is_within_cost(const struct entry *entry)
{
    return entry->durations->within_cost > entry->durations->count / 2;
}

/* In such a row a few stray spans have nearly all the time. They must not hide the usual callers.
 */
static struct graph_style graph_for(const struct profile_table *table, const struct entry *entry,
                                    struct graph_style style)
{
    if (is_within_cost(entry) &&
        entry->total.weight >= graph_least_weight(&style, table->whole.weight))
        style.least_percent *= percent_of(entry->total.count, table->whole.weight) / 100;
    return style;
}

static void print_chains(struct output *output, const struct profile_table *table,
                         const struct entry *entry, const struct graph_style *graph)
{
    AUTO_OUTPUT struct output chains = OUTPUT_MEMORY;
    call_graph_print(&chains, table, entry, graph);
    output_bytes(output, chains.data, chains.size);
}

static void print_holders(struct output *output, const struct span_section *section,
                          const struct entry *entry, const struct span_style *style)
{
    const struct entry *holders = span_section_group(section, entry).holders;
    const struct graph_style *graph = &style->report.graph;
    if (!holders || !section->holders.event.has_stacks || graph->layout == LAYOUT_NONE ||
        holders->total.weight < graph_least_weight(graph, section->holders.whole.weight))
        return;
    output_printf(output, "%12sHolders, by where they released it, for ", "");
    print_duration(output, (double)holders->total.weight, AMOUNT_ALIGNED, 0);
    output_string(output, " of that waiting:\n");
    print_chains(output, &section->holders, holders, graph);
}

struct printer {
    struct output *output;
    const struct span_report *report;
    const struct span_style *style;
    size_t widths[MOST_SORT_KEYS];
};

static void print_entries(const struct printer *printer, const struct span_section *section,
                          const struct profile_table *table)
{
    struct output *output = printer->output;
    const struct span_style *style = printer->style;
    vector_for_each (entry, &table->entries) {
        if (!span_entry_is_shown(table, entry, style))
            continue;
        print_figures(output, entry->durations, table->whole.weight);
        print_labels(output, table, entry, printer->widths);
        if (is_within_cost(entry) && !style->report.quiet)
            output_printf(
                output, "#%*" PRIu64 " of them cannot be told from that cost, and count as 1 ns\n",
                FIGURE_WIDTH + 6, entry->durations->within_cost);
        if (table == &section->finished)
            print_stages(output, printer->report, entry);
        if (style->histogram)
            print_histogram(output, entry->durations);
        struct graph_style graph = graph_for(table, entry, style->report.graph);
        print_chains(output, table, entry, &graph);
        if (table == &section->finished)
            print_holders(output, section, entry, style);
    }
}

/* Even a quiet report has these titles, because they change what the rows mean. */
static void print_apart(const struct printer *printer, const struct span_section *section,
                        const struct profile_table *table, const char *title)
{
    if (!table->entries.count)
        return;
    output_printf(printer->output, "\n# %s: %" PRIu64 " span%s, ", title, table->shown.count,
                  plural(table->shown.count));
    print_duration(printer->output, (double)table->shown.weight, AMOUNT_ALIGNED, 0);
    output_string(printer->output, " in all\n");
    print_entries(printer, section, table);
}

void span_report_print(struct output *output, const struct span_report *report,
                       const struct span_style *style)
{
    const struct span_section *main = &report->main, *idle = &report->idle;
    const struct profile_table *tables[] = {&main->finished, &main->open, &idle->finished,
                                            &idle->open};
    struct printer printer = {output, report, style};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        measure_labels(tables[i], printer.widths);
    if (!style->report.quiet)
        print_heading(output, report, style, printer.widths);
    print_entries(&printer, main, &main->finished);
    print_apart(&printer, main, &main->open, "Still open at the end, by age");
    print_apart(&printer, idle, &idle->finished, "Idle waits, which are not contention");
    print_apart(&printer, idle, &idle->open, "Idle waits still open at the end, by age");
    if (report->spans->slowest.count)
        print_slowest(output, report);
}
