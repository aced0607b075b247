#include "text/span_table.h"

#include "base/escape.h"
#include "base/file.h"
#include "text/amount.h"

#define BAR_WIDTH 40
#define FIGURE_WIDTH 11
#define POWERS 65

static const struct {
    enum figure figure;
    const char *json_name;
    bool is_time;
} columns[] = {
    {FIGURE_COUNT, "count"},      {FIGURE_TOTAL, "total_ns", true},
    {FIGURE_MIN, "min_ns", true}, {FIGURE_AVERAGE, "avg_ns", true},
    {FIGURE_P50, "p50_ns", true}, {FIGURE_P90, "p90_ns", true},
    {FIGURE_P99, "p99_ns", true}, {FIGURE_MAX, "max_ns", true},
    {FIGURE_ERRORS, "errors"},
};

static void print_figures(struct output *output, const struct statistics *durations, uint64_t whole)
{
    output_percent(output, figure_value(durations, FIGURE_TOTAL), whole, 9);
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        uint64_t figure = figure_value(durations, columns[i].figure);
        output_char(output, ' ');
        if (columns[i].is_time)
            print_duration(output, (double)figure, AMOUNT_ALIGNED, FIGURE_WIDTH - 1);
        else
            output_unsigned(output, figure, FIGURE_WIDTH - 3);
    }
}

/* The counts by power of two: index k holds the durations of k bits. Gives the range in use. */
static struct interval count_by_power(const struct statistics *durations, uint64_t counts[POWERS])
{
    struct interval used = {POWERS, 0};
    memset(counts, 0, POWERS * sizeof *counts);
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        uint64_t count = statistics_bucket_count(durations, bucket),
                 start = histogram_bucket_start(bucket);
        unsigned power = start ? 64 - (unsigned)__builtin_clzll(start) : 0;
        counts[power] += count;
        if (count)
            used = (struct interval){MIN(used.from, power), power + 1};
    }
    return used;
}

static uint64_t power_start(uint64_t power)
{
    return power >= POWERS ? UINT64_MAX : power ? UINT64_C(1) << (power - 1) : 0;
}

static void print_histogram(struct output *output, const struct statistics *durations)
{
    uint64_t counts[POWERS], most = 1;
    struct interval used = count_by_power(durations, counts);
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

static char *label_of(const struct profile_table *table, const struct entry *entry, size_t key)
{
    struct output text = OUTPUT_MEMORY;
    label_print(&table->query.keys.keys[key], entry->labels[key], table->frames, &text);
    return output_take_string(&text);
}

/* The entry's labels, or the headings for NULL. */
static void print_labels(struct output *output, const struct profile_table *table,
                         const struct entry *entry, const size_t *widths)
{
    const struct sort_keys *keys = &table->query.keys;
    for (size_t key = 0; key < keys->count; key++) {
        AUTO_FREE char *text =
            entry ? label_of(table, entry, key) : xstrdup(keys->keys[key].heading);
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
            AUTO_FREE char *text = label_of(table, entry, key);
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
    output_printf(output, ", %" PRIu64 " unmatched end%s, %" PRIu64 " lost event%s\n",
                  spans->unmatched_ends, plural(spans->unmatched_ends), spans->profile->lost,
                  plural(spans->profile->lost));
    if (spans->is_net)
        output_string(output, "# The events' own cost was measured, and is taken off.\n");
    const struct graph_style *graph = &style->report.graph;
    if (table->event.has_stacks && graph->layout != LAYOUT_NONE)
        output_printf(
            output, "# Call chains are those of the begins, weighted by time: %s, %s first.\n",
            graph_style_legend(graph), graph->tree.order == TREE_CALLER ? "callers" : "callees");
    output_string(output, "#\n#   share");
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        output_printf(output, " %*s", columns[i].is_time ? FIGURE_WIDTH - 1 : FIGURE_WIDTH - 3,
                      figure_names[columns[i].figure]);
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

/* Calls `visit` with each frame of a span's stack, from the root or from the leaf. */
static void walk_stack(const struct span_report *report, const struct span *span, bool root_first,
                       void (*visit)(void *context, const struct named_frame *frame), void *context)
{
    struct stack stack = catalog_stack(report->spans->profile->catalog, span->key.stack);
    AUTO_VECTOR frame_list frames = {0};
    if (stack.has_chain)
        frame_table_spell(&report->frames, stack, 0, &frames);
    if (root_first)
        frame_list_reverse(&frames);
    vector_for_each (frame, &frames)
        visit(context, frame_table_get(&report->frames, (struct frame_id){*frame}));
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
        walk_stack(report, span, false, print_frame, output);
    }
}

static bool is_shown(const struct profile_table *table, const struct entry *entry,
                     const struct span_style *style)
{
    return percent_of(entry->total.weight, table->whole.weight) >= style->report.least_percent;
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
        if (!is_shown(table, entry, style))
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

static void put_figures(struct json *json, const struct statistics *durations)
{
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        json_unsigned(json, columns[i].json_name, figure_value(durations, columns[i].figure));
}

static void put_histogram(struct json *json, const struct statistics *durations)
{
    uint64_t counts[POWERS];
    struct interval used = count_by_power(durations, counts);
    json_begin_array(json, "histogram");
    for (uint64_t power = used.from; power < used.until; power++) {
        json_begin_object(json, NULL);
        json_unsigned(json, "from_ns", power_start(power));
        json_unsigned(json, "until_ns", power_start(power + 1));
        json_unsigned(json, "count", counts[power]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_finished_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "count", amount.count);
    json_unsigned(json, "total_ns", amount.weight);
}

static void put_open_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "open", amount.count);
    json_unsigned(json, "open_ns", amount.weight);
}

static void put_only_open(struct json *json, struct amount amount)
{
    put_finished_amount(json, (struct amount){0});
    put_open_amount(json, amount);
}

static void put_blame(struct json *json, struct amount amount)
{
    json_unsigned(json, "total_ns", amount.weight);
}

/* All of them, so that they add up to the row. `entry` may be NULL. */
static void put_stacks(struct json *json, const struct profile_table *table,
                       const struct entry *entry, void (*put_amount)(struct json *, struct amount))
{
    if (!entry || !table->event.has_stacks)
        return;
    CLEANUP(tree_deinit) struct tree tree;
    AUTO_VECTOR tree_chain_list chains = {0};
    tree_init(&tree, table, entry, (struct tree_options){TREE_CALLER});
    tree_list_chains(&tree, 0, 0, &chains);
    vector_for_each (chain, &chains) {
        json_begin_object(json, NULL);
        report_json_frames(json, "frames", table, chain);
        put_amount(json, chain->amount);
        json_end_object(json);
    }
}

/* Every row has a name: without that key, its labels stand for one. */
static void put_name(struct json *json, const struct profile_table *table,
                     const struct entry *entry)
{
    if (sort_keys_have(&table->query.keys, "name"))
        return;
    AUTO_OUTPUT struct output name = OUTPUT_MEMORY;
    for (size_t key = 0; key < table->query.keys.count; key++) {
        AUTO_FREE char *text = label_of(table, entry, key);
        bool is_symbol = table->query.keys.keys[key].style == LABEL_SYMBOL;
        output_string(&name, key ? " " : "");
        output_string(&name, is_symbol ? entry->labels[key].text : text + strspn(text, " "));
    }
    json_string(json, "name", output_as_string(&name));
}

static void put_row(struct json *json, const struct span_report *report,
                    const struct span_section *section, const struct entry *entry,
                    const struct span_style *style)
{
    struct span_group group = span_section_group(section, entry);
    const struct statistics *finished =
        group.finished ? group.finished->durations : &(struct statistics){0};
    json_begin_object(json, NULL);
    put_name(json, &section->finished, entry);
    report_json_labels(json, &section->finished, entry);
    put_figures(json, finished);
    put_open_amount(json, group.open ? group.open->self : (struct amount){0});
    if (report->spans->plan.has_futexes)
        json_bool(json, "idle", section == &report->idle);
    if (report->spans->is_net)
        json_unsigned(json, "within_cost", finished->within_cost);
    if (report->stage_count)
        json_begin_array(json, "stages");
    for (size_t i = 0; i < report->stage_count; i++) {
        const struct statistics *durations = span_report_stage(report, entry, i);
        json_begin_object(json, NULL);
        json_string(json, "name", report->stages[i].event.name);
        put_figures(json, durations ? durations : &(struct statistics){0});
        json_end_object(json);
    }
    if (report->stage_count)
        json_end_array(json);
    if (style->histogram)
        put_histogram(json, finished);
    json_begin_array(json, "stacks");
    put_stacks(json, &section->finished, group.finished, put_finished_amount);
    put_stacks(json, &section->open, group.open, put_only_open);
    json_end_array(json);
    if (report->spans->plan.has_futexes) {
        json_begin_array(json, "holders");
        put_stacks(json, &section->holders, group.holders, put_blame);
        json_end_array(json);
    }
    json_end_object(json);
}

/* A group with both finished and open spans is one row. */
static void put_section(struct json *json, const struct span_report *report,
                        const struct span_section *section, const struct span_style *style)
{
    vector_for_each (entry, &section->finished.entries) {
        if (is_shown(&section->finished, entry, style))
            put_row(json, report, section, entry, style);
    }
    vector_for_each (entry, &section->open.entries) {
        const struct entry *finished = span_section_group(section, entry).finished;
        if (is_shown(&section->open, entry, style) &&
            !(finished && is_shown(&section->finished, finished, style)))
            put_row(json, report, section, entry, style);
    }
}

static void put_frame(void *json, const struct named_frame *frame)
{
    json_string(json, NULL, frame->name);
}

static void put_span(struct json *json, const struct span_report *report, const struct span *span)
{
    const struct catalog *catalog = report->spans->profile->catalog;
    const struct thread *thread = catalog_thread(catalog, span->key.thread);
    json_begin_object(json, NULL);
    json_string(json, "name", catalog_name(catalog, span->key.name));
    json_unsigned(json, "start_ns", span->start);
    json_unsigned(json, "duration_ns", span->duration);
    json_string(json, "comm", catalog_name(catalog, thread->comm));
    json_signed(json, "pid", thread->pid);
    json_signed(json, "tid", thread->tid);
    json_bool(json, "failed", span->failed);
    json_begin_array(json, "frames");
    walk_stack(report, span, true, put_frame, json);
    json_end_array(json);
    json_end_object(json);
}

void span_report_json(struct json *json, const struct span_report *report,
                      const struct span_style *style)
{
    const struct spans *spans = report->spans;
    json_begin_array(json, "rows");
    put_section(json, report, &report->main, style);
    put_section(json, report, &report->idle, style);
    json_end_array(json);
    if (spans->slowest_wanted) {
        json_begin_array(json, "slowest");
        vector_for_each (span, &spans->slowest)
            put_span(json, report, span);
        json_end_array(json);
    }
    json_unsigned(json, "unmatched_begins", spans->unmatched_begins);
    json_unsigned(json, "unmatched_ends", spans->unmatched_ends);
    if (spans->plan.is_timed)
        json_unsigned(json, "never_returned", spans->abandoned);
    json_unsigned(json, "lost", spans->profile->lost);
}
