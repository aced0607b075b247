#include "text/report.h"

#include "base/escape.h"
#include "base/parallel.h"

/* Lines are printed on all threads, this many at a time. */
#define LINES_PER_ROUND 1024
#define LEVEL_INDENT 3
#define SHARE_WIDTH 8
#define COUNT_WIDTH 12

struct column {
    struct sheet_column of;
    const char *heading;
    size_t width; /* of a figure, that for one event */
    bool fixed;   /* by -w, so that longer text is cut */
};

struct layout {
    const struct sheet *sheet;
    const struct profile_table *table; /* the lead */
    const struct report_style *style;
    struct column columns[MOST_SHEET_COLUMNS];
    size_t count;
    bool is_indented; /* a hierarchy, each of whose lines has only the keys of its level */
    size_t first_line;
    struct output *pieces;
};

void report_sheet_init(struct sheet *sheet, const struct profile_table *table,
                       const struct report_style *style)
{
    struct sheet_plan plan = sheet_plan_usual(
        &(struct sheet_request){.samples = style->show_samples, .period = style->show_period},
        &table->query);
    plan.least_percent = style->least_percent;
    plan.most_lines = style->most_entries;
    sheet_of_table(sheet, &plan, table);
}

/* The one value that the filter leaves to a key, if so. perf then names it above the table. */
static const char *sole_value(const struct profile_table *table, const struct sort_key *key)
{
    const struct filter *filter = table->query.filter;
    const string_list *list = !filter                           ? NULL
                              : !strcmp(key->json_name, "comm") ? &filter->comms
                              : !strcmp(key->json_name, "dso")  ? &filter->objects
                              : !strcmp(key->json_name, "sym")  ? &filter->symbols
                                                                : NULL;
    /* The filter is on a sample's own function, and its callers have others. */
    bool varies = key->per_frame && table->query.children;
    return list && list->count == 1 && !varies ? list->items[0] : NULL;
}

static const struct sort_key *key_at(const struct layout *layout, size_t key)
{
    return &layout->table->query.keys.keys[key];
}

static bool is_elided(const struct layout *layout, size_t key)
{
    for (size_t i = 0; !layout->sheet->plan.level_count && i < layout->table->query.keys.count;
         i++) {
        if (!sole_value(layout->table, key_at(layout, i)))
            return sole_value(layout->table, key_at(layout, key));
    }
    return false;
}

static size_t keys_through(const struct layout *layout, size_t level)
{
    const struct sheet_plan *plan = &layout->sheet->plan;
    return plan->level_count ? plan->level_ends[level] : MOST_SORT_KEYS;
}

static bool level_shows(const struct layout *layout, size_t level, size_t key)
{
    return key < keys_through(layout, level) &&
           (!layout->is_indented || !level || key >= keys_through(layout, level - 1));
}

static const char *label_text(const struct layout *layout, const struct sheet_line *line,
                              size_t key, struct output *scratch)
{
    scratch->size = 0;
    if (!level_shows(layout, line->level, key))
        return "";
    if (key_at(layout, key)->is_summed)
        output_unsigned(scratch, sheet_quantity(layout->sheet, line, key), 0);
    else
        label_print(key_at(layout, key), line->labels[key], layout->table->frames, scratch);
    return output_as_string(scratch);
}

static void measure(const struct layout *layout, struct column *column)
{
    AUTO_OUTPUT struct output scratch = OUTPUT_MEMORY;
    size_t key = column->of.key;
    struct label last = {0};
    vector_for_each (line, &layout->sheet->lines) {
        struct label label = line->labels[key];
        if (!level_shows(layout, line->level, key) ||
            (label.text == last.text && label.number == last.number &&
             !key_at(layout, key)->is_summed))
            continue;
        last = label;
        size_t width = escaped_width(label_text(layout, line, key, &scratch));
        column->width = MAX(column->width, width);
    }
}

static const char *heading_of(const struct layout *layout, struct sheet_column column)
{
    static const char *const measures[MEASURE_COUNT] = {NULL, "Latency", "sys", "usr"};
    const char *self = layout->table->query.children ? "Self" : "Overhead";
    switch (column.value) {
    case SHEET_KEY:
        return key_at(layout, column.key)->heading;
    case SHEET_TOTAL:
        return measures[column.measure] ?: "Children";
    case SHEET_SELF:
        return measures[column.measure] ?: self;
    default:
        return column.value == SHEET_SAMPLES ? "Samples" : "Period";
    }
}

static void add_column(struct layout *layout, struct sheet_column of, bool is_last)
{
    const int_list *widths = layout->style->widths;
    struct column column = {of, heading_of(layout, of)};
    column.fixed = widths && layout->count < widths->count && widths->items[layout->count];
    if (column.fixed)
        column.width = (size_t)widths->items[layout->count];
    else if (of.value != SHEET_KEY)
        column.width = of.value <= SHEET_SELF ? SHARE_WIDTH : COUNT_WIDTH;
    else if (!layout->is_indented)
        column.width = escaped_width(column.heading);
    if (of.value == SHEET_KEY && !column.fixed && !layout->style->separator &&
        !(is_last && key_at(layout, of.key)->style == LABEL_LONG))
        measure(layout, &column);
    layout->columns[layout->count++] = column;
}

static void plan_columns(struct layout *layout)
{
    const struct sheet_columns *shown = &layout->sheet->plan.shown;
    for (size_t i = 0; i < shown->count; i++) {
        struct sheet_column of = shown->items[i];
        if (of.value != SHEET_KEY || !(layout->is_indented || is_elided(layout, of.key)))
            add_column(layout, of, i + 1 == shown->count);
    }
    for (size_t key = 0; layout->is_indented && key < layout->table->query.keys.count; key++)
        add_column(layout, (struct sheet_column){SHEET_KEY, .key = key},
                   key + 1 == layout->table->query.keys.count);
}

static void print_separated(struct output *output, const char *text, const char *separator)
{
    bool is_negative = text[0] == '-' && text[1] && !text[1 + strspn(text + 1, "0123456789")];
    if (is_csv_separator(separator) && !is_negative) {
        escape_cell(output, text);
        return;
    }
    /* As in perf, any other separator inside a name becomes a dot. */
    for (const char *found; *separator && (found = strstr(text, separator));
         text = found + strlen(separator)) {
        escape_text_bytes(output, text, (size_t)(found - text));
        output_char(output, '.');
    }
    escape_text(output, text);
}

static void print_key_cell(struct output *output, const struct layout *layout,
                           const struct column *column, const char *text)
{
    const char *separator = layout->style->separator;
    enum label_style style = key_at(layout, column->of.key)->style;
    if (separator) {
        print_separated(output, text + strspn(text, " "), separator);
    } else if (column->fixed && escaped_width(text) > column->width) {
        escape_text_fitted(output, text, column->width);
    } else if (style == LABEL_SYMBOL && column == &layout->columns[layout->count - 1]) {
        escape_text(output, text);
    } else {
        escape_text_padded(output, text,
                           style == LABEL_FIELD ? (int)column->width : -(int)column->width);
    }
}

static void print_share(struct output *output, const struct layout *layout, uint64_t weight,
                        uint64_t whole, int width)
{
    double percent = percent_of(weight, whole);
    const char *colour = !layout->style->colour ? NULL
                         : percent >= 5         ? "\033[31m"
                         : percent > 0.5        ? "\033[32m"
                                                : NULL;
    output_string(output, colour ? colour : "");
    output_percent(output, weight, whole, width);
    output_string(output, colour ? "\033[m" : "");
}

static void print_figures(struct output *output, const struct layout *layout,
                          const struct column *column, const struct sheet_line *line)
{
    const struct sheet *sheet = layout->sheet;
    const char *separator = layout->style->separator;
    int width = separator ? 0 : (int)column->width;
    for (size_t event = 0; event < sheet->event_count; event++) {
        const struct profile_table *table =
            &sheet->tables[sheet_index(sheet, event, column->of.measure)];
        uint64_t figure = sheet_figure(sheet, line, column->of, event);
        output_string(output, event && separator ? separator : "");
        if (column->of.value <= SHEET_SELF)
            print_share(output, layout, figure, table->whole.weight, width);
        else
            output_unsigned(output, figure, width);
    }
}

static long indent_of(const struct layout *layout, size_t level)
{
    return layout->is_indented ? LEVEL_INDENT * (long)level : 0;
}

static void print_line(void *context, size_t index, UNUSED unsigned thread)
{
    const struct layout *layout = context;
    const struct sheet_line *line = &layout->sheet->lines.items[layout->first_line + index];
    const char *separator = layout->style->separator;
    struct output output = layout->pieces[index];
    AUTO_OUTPUT struct output scratch = OUTPUT_MEMORY;
    long gap = indent_of(layout, layout->sheet->plan.level_count - 1);
    output_repeat(&output, ' ', indent_of(layout, line->level));
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        bool is_key = column->of.value == SHEET_KEY;
        if (is_key && layout->is_indented && !level_shows(layout, line->level, column->of.key))
            continue;
        output_string(&output, !separator ? "  " : column > layout->columns ? separator : "");
        if (is_key) {
            output_repeat(&output, ' ', gap);
            gap = 0;
            print_key_cell(&output, layout, column,
                           label_text(layout, line, column->of.key, &scratch));
        } else {
            print_figures(&output, layout, column, line);
        }
    }
    output_char(&output, '\n');
    if (line->entry)
        call_graph_print(&output, layout->table, line->entry, &layout->style->graph);
    layout->pieces[index] = output;
}

static void print_elided_keys(struct output *output, const struct layout *layout)
{
    for (size_t i = 0; i < layout->table->query.keys.count; i++) {
        const struct sort_key *key = key_at(layout, i);
        if (!is_elided(layout, i))
            continue;
        output_printf(output, "# %s: ", key->style == LABEL_SYMBOL ? "symbol" : key->name);
        escape_text(output, sole_value(layout->table, key));
        output_string(output, "\n#\n");
    }
}

static const struct profile_table *table_of(const struct sheet *sheet, size_t event)
{
    return &sheet->tables[sheet_index(sheet, event, MEASURE_ALL)];
}

static void print_samples(struct output *output, const struct sheet *sheet, uint64_t count)
{
    const struct profile_event *first = &sheet->tables->event;
    const char *unit = " KMG";
    for (; count > 1000 && unit[1]; unit++)
        count /= 1000;
    output_printf(output, "# %s: %" PRIu64 "%c of event%s '", first->is_spans ? "Spans" : "Samples",
                  count, *unit, plural(sheet->event_count));
    bool is_group = first->group && sheet->event_count > 1;
    output_string(output, is_group ? "anon group { " : "");
    for (size_t event = 0; event < sheet->event_count; event++) {
        output_string(output, event ? ", " : "");
        escape_text(output, table_of(sheet, event)->event.name);
    }
    output_string(output, is_group ? " }'\n" : "'\n");
}

static void print_weighing(struct output *output, const struct profile_event *event)
{
    if (event->is_spans)
        output_string(output, "# Each span weighs its duration in nanoseconds.\n");
    if (event->mode == PROFILE_OF_BRANCHES)
        output_string(output, "# Each branch record counts as a sample.\n");
    if (event->weight) {
        output_string(output, "# Each sample weighs its ");
        escape_text(output, event->weight);
        output_string(output, ".\n");
    }
}

static void print_summary(struct output *output, const struct layout *layout)
{
    const struct profile_event *event = &layout->table->event;
    const struct graph_style *graph = &layout->style->graph;
    struct amount whole = {0}, shown = {0};
    for (size_t i = 0; i < layout->sheet->event_count; i++) {
        amount_add(&whole, table_of(layout->sheet, i)->whole);
        amount_add(&shown, table_of(layout->sheet, i)->shown);
    }
    print_elided_keys(output, layout);
    print_samples(output, layout->sheet, whole.count);
    output_printf(output, "# %s: %" PRIu64 "\n",
                  event->mode == PROFILE_OF_MEMORY ? "Total weight " : "Event count (approx.)",
                  whole.weight);
    print_weighing(output, event);
    if (sheet_plan_measures(&layout->sheet->plan, MEASURE_LATENCY))
        output_string(output, "# Latency shares each moment among the threads that ran then.\n");
    if (shown.count != whole.count)
        output_printf(output,
                      "# The filter keeps %" PRIu64 " of these (%.2f%%); shares are of all.\n",
                      shown.count, percent_of(shown.weight, whole.weight));
    if (event->has_stacks && graph->layout != LAYOUT_NONE)
        output_printf(output, "# Call chains show %s, %s first.\n", graph_style_legend(graph),
                      graph->tree.order == TREE_CALLER ? "callers" : "callees");
}

static size_t whole_width(const struct layout *layout, const struct column *column)
{
    return column->width * (column->of.value == SHEET_KEY ? 1 : layout->sheet->event_count);
}

/* With a separator, each event of a group has a cell of its own. */
static void print_figure_heading(struct output *output, const struct layout *layout,
                                 const struct column *column)
{
    const char *separator = layout->style->separator;
    size_t events = layout->sheet->event_count, width = whole_width(layout, column);
    if (!separator && escaped_width(column->heading) > width)
        escape_text_fitted(output, column->heading, width);
    else if (!separator)
        escape_text_padded(output, column->heading, (int)width);
    for (size_t event = 0; separator && event < events; event++) {
        AUTO_FREE char *named =
            xasprintf("%s %s", column->heading, table_of(layout->sheet, event)->event.name);
        output_string(output, event ? separator : "");
        print_separated(output, events > 1 ? named : column->heading, separator);
    }
}

static void print_headings(struct output *output, const struct layout *layout)
{
    const char *separator = layout->style->separator;
    output_string(output, "#\n# ");
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        output_string(output, column == layout->columns ? "" : separator ?: "  ");
        if (column->of.value == SHEET_KEY)
            print_key_cell(output, layout, column, column->heading);
        else
            print_figure_heading(output, layout, column);
    }
    for (size_t i = 0; !separator && i < layout->count; i++) {
        output_string(output, i ? "  " : "\n# ");
        output_repeat(output, '.', (long)whole_width(layout, &layout->columns[i]));
    }
    output_string(output, separator ? "\n" : "\n#\n");
}

static void print_level_headings(struct output *output, const struct layout *layout)
{
    AUTO_OUTPUT struct output figures = OUTPUT_MEMORY, keys = OUTPUT_MEMORY;
    output_repeat(&figures, ' ', indent_of(layout, layout->sheet->plan.level_count - 1));
    size_t level = 0;
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        if (column->of.value != SHEET_KEY) {
            output_string(&figures, column == layout->columns ? "" : "  ");
            print_figure_heading(&figures, layout, column);
            continue;
        }
        bool descends = column->of.key == keys_through(layout, level);
        level += descends;
        output_string(&keys, descends ? " / " : keys.size ? "+" : "");
        escape_text(&keys, column->heading + strspn(column->heading, " "));
    }
    output_printf(output, "#\n# %s  %s\n# ", output_as_string(&figures), output_as_string(&keys));
    output_repeat(output, '.', (long)figures.size);
    output_string(output, "  ");
    output_repeat(output, '.', (long)keys.size);
    output_string(output, "\n#\n");
}

void report_print_sheet(struct output *output, const struct sheet *sheet,
                        const struct report_style *style)
{
    size_t shown = sheet->lines.count;
    struct layout layout = {sheet, sheet_lead_table(sheet), style,
                            .is_indented = sheet->plan.level_count && !style->separator,
                            .pieces = xcalloc(MIN(shown, LINES_PER_ROUND), sizeof(struct output))};
    plan_columns(&layout);
    if (!style->quiet) {
        print_summary(output, &layout);
        (layout.is_indented ? print_level_headings : print_headings)(output, &layout);
    }
    /* The first lines have by far the largest trees, so the first rounds are short. */
    for (size_t round = 32; layout.first_line < shown && !output->failure;
         round = MIN(2 * round, LINES_PER_ROUND)) {
        size_t count = MIN(round, shown - layout.first_line);
        for (size_t i = 0; i < count; i++)
            layout.pieces[i] = OUTPUT_MEMORY;
        parallel_for(count, print_line, &layout);
        for (size_t i = 0; i < count; i++) {
            output_bytes(output, layout.pieces[i].data, layout.pieces[i].size);
            output_deinit(&layout.pieces[i]);
        }
        layout.first_line += count;
    }
    output_string(output, style->quiet ? "\n" : "\n\n");
    free(layout.pieces);
}

void report_print_table(struct output *output, const struct profile_table *table,
                        const struct report_style *style)
{
    CLEANUP(sheet_deinit) struct sheet sheet;
    report_sheet_init(&sheet, table, style);
    report_print_sheet(output, &sheet, style);
}
