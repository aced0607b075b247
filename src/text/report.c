#include "text/report.h"

#include "base/escape.h"
#include "base/parallel.h"

#define MOST_COLUMNS (MOST_SORT_KEYS + 4)
/* Entries are printed on all threads, this many at a time. */
#define ENTRIES_PER_ROUND 1024

enum column_kind {
    COLUMN_TOTAL,
    COLUMN_SELF,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_KEY,
};

struct column {
    enum column_kind kind;
    const char *heading;
    size_t width;
    size_t key;
    bool fixed; /* by -w, so that longer text is cut */
};

struct layout {
    const struct profile_table *table;
    const struct report_style *style;
    struct column columns[MOST_COLUMNS];
    size_t count;
    size_t first_entry;
    struct output *pieces;
};

size_t report_entries_shown(const struct profile_table *table, const struct report_style *style)
{
    size_t count = 0;
    while (count < table->entries.count && (!style->most_entries || count < style->most_entries) &&
           percent_of(table->entries.items[count].total.weight, table->whole.weight) >=
               style->least_percent)
        count++;
    return count;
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

static bool is_elided(const struct profile_table *table, size_t key)
{
    const struct sort_keys *keys = &table->query.keys;
    for (size_t i = 0; i < keys->count; i++) {
        if (!sole_value(table, &keys->keys[i]))
            return sole_value(table, &keys->keys[key]);
    }
    return false;
}

static const char *label_text(const struct profile_table *table, const struct entry *entry,
                              size_t key, struct output *scratch)
{
    scratch->size = 0;
    label_print(&table->query.keys.keys[key], entry->labels[key], table->frames, scratch);
    return output_as_string(scratch);
}

static void measure(struct layout *layout, struct column *column, size_t shown)
{
    AUTO_OUTPUT struct output scratch = OUTPUT_MEMORY;
    const struct entry *entries = layout->table->entries.items;
    for (size_t i = 0; i < shown; i++) {
        if (i && entries[i].labels[column->key].text == entries[i - 1].labels[column->key].text &&
            entries[i].labels[column->key].number == entries[i - 1].labels[column->key].number)
            continue;
        size_t width = escaped_width(label_text(layout->table, &entries[i], column->key, &scratch));
        column->width = MAX(column->width, width);
    }
}

static void add_column(struct layout *layout, struct column column, size_t shown)
{
    const int_list *widths = layout->style->widths;
    column.width = MAX(column.width, escaped_width(column.heading));
    column.fixed = widths && layout->count < widths->count && widths->items[layout->count];
    if (column.fixed)
        column.width = (size_t)widths->items[layout->count];
    else if (column.kind == COLUMN_KEY && !layout->style->separator)
        measure(layout, &column, shown);
    const struct sort_keys *keys = &layout->table->query.keys;
    if (column.kind == COLUMN_KEY && !column.fixed && column.key + 1 == keys->count &&
        keys->keys[column.key].style == LABEL_LONG)
        column.width = escaped_width(column.heading);
    layout->columns[layout->count++] = column;
}

static void plan_columns(struct layout *layout, size_t shown)
{
    const struct query *query = &layout->table->query;
    if (query->children)
        add_column(layout, (struct column){COLUMN_TOTAL, "Children"}, shown);
    add_column(layout, (struct column){COLUMN_SELF, query->children ? "Self" : "Overhead", 8},
               shown);
    if (layout->style->show_samples)
        add_column(layout, (struct column){COLUMN_SAMPLES, "Samples", 12}, shown);
    if (layout->style->show_period)
        add_column(layout, (struct column){COLUMN_PERIOD, "Period", 12}, shown);
    for (size_t key = 0; key < query->keys.count; key++) {
        if (!is_elided(layout->table, key))
            add_column(layout,
                       (struct column){COLUMN_KEY, query->keys.keys[key].heading, .key = key},
                       shown);
    }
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

static void print_text_cell(struct output *output, const struct layout *layout,
                            const struct column *column, const char *text)
{
    const char *separator = layout->style->separator;
    bool is_key = column->kind == COLUMN_KEY;
    enum label_style style =
        is_key ? layout->table->query.keys.keys[column->key].style : LABEL_FIELD;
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
                        int width)
{
    double percent = percent_of(weight, layout->table->whole.weight);
    const char *colour = !layout->style->colour ? NULL
                         : percent >= 5         ? "\033[31m"
                         : percent > 0.5        ? "\033[32m"
                                                : NULL;
    output_string(output, colour ? colour : "");
    output_percent(output, weight, layout->table->whole.weight, width);
    output_string(output, colour ? "\033[m" : "");
}

static void print_entry(void *context, size_t index, UNUSED unsigned thread)
{
    const struct layout *layout = context;
    const struct entry *entry = &layout->table->entries.items[layout->first_entry + index];
    const char *separator = layout->style->separator;
    struct output output = layout->pieces[index];
    AUTO_OUTPUT struct output scratch = OUTPUT_MEMORY;
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++) {
        int width = separator ? 0 : (int)column->width;
        output_string(&output, !separator ? "  " : column > layout->columns ? separator : "");
        if (column->kind == COLUMN_TOTAL || column->kind == COLUMN_SELF)
            print_share(&output, layout,
                        column->kind == COLUMN_SELF ? entry->self.weight : entry->total.weight,
                        width);
        else if (column->kind == COLUMN_KEY)
            print_text_cell(&output, layout, column,
                            label_text(layout->table, entry, column->key, &scratch));
        else
            output_unsigned(&output,
                            column->kind == COLUMN_SAMPLES ? entry->self.count : entry->self.weight,
                            width);
    }
    output_char(&output, '\n');
    call_graph_print(&output, layout->table, entry, &layout->style->graph);
    layout->pieces[index] = output;
}

static void print_summary(struct output *output, const struct profile_table *table,
                          const struct report_style *style)
{
    for (size_t key = 0; key < table->query.keys.count; key++) {
        const struct sort_key *sort_key = &table->query.keys.keys[key];
        if (!is_elided(table, key))
            continue;
        output_printf(output,
                      "# %s: ", sort_key->style == LABEL_SYMBOL ? "symbol" : sort_key->name);
        escape_text(output, sole_value(table, sort_key));
        output_string(output, "\n#\n");
    }
    uint64_t count = table->whole.count;
    const char *unit = " KMG";
    for (; count > 1000 && unit[1]; unit++)
        count /= 1000;
    output_printf(output, "# %s: %" PRIu64 "%c of event '",
                  table->event.is_spans ? "Spans" : "Samples", count, *unit);
    escape_text(output, table->event.name);
    output_printf(output, "'\n# Event count (approx.): %" PRIu64 "\n", table->whole.weight);
    if (table->event.is_spans)
        output_string(output, "# Each span weighs its duration in nanoseconds.\n");
    if (table->event.weight) {
        output_string(output, "# Each sample weighs its ");
        escape_text(output, table->event.weight);
        output_string(output, ".\n");
    }
    if (table->shown.count != table->whole.count)
        output_printf(output,
                      "# The filter keeps %" PRIu64 " of these (%.2f%%); shares are of all.\n",
                      table->shown.count, percent_of(table->shown.weight, table->whole.weight));
    if (table->event.has_stacks && style->graph.layout != LAYOUT_NONE)
        output_printf(output, "# Call chains show %s, %s first.\n",
                      graph_style_legend(&style->graph),
                      style->graph.tree.order == TREE_CALLER ? "callers" : "callees");
}

static void print_headings(struct output *output, const struct layout *layout)
{
    const char *separator = layout->style->separator;
    output_string(output, "#\n# ");
    for (size_t i = 0; i < layout->count; i++) {
        output_string(output, !i ? "" : separator ? separator : "  ");
        print_text_cell(output, layout, &layout->columns[i], layout->columns[i].heading);
    }
    for (size_t i = 0; !separator && i < layout->count; i++) {
        output_string(output, i ? "  " : "\n# ");
        output_repeat(output, '.', (long)layout->columns[i].width);
    }
    output_string(output, separator ? "\n" : "\n#\n");
}

void report_print_table(struct output *output, const struct profile_table *table,
                        const struct report_style *style)
{
    size_t shown = report_entries_shown(table, style);
    struct layout layout = {
        table, style, .pieces = xcalloc(MIN(shown, ENTRIES_PER_ROUND), sizeof(struct output))};
    plan_columns(&layout, shown);
    if (!style->quiet) {
        print_summary(output, table, style);
        print_headings(output, &layout);
    }
    /* The first entries have by far the largest trees, so the first rounds are short. */
    for (size_t round = 32; layout.first_entry < shown && !output->failure;
         round = MIN(2 * round, ENTRIES_PER_ROUND)) {
        size_t count = MIN(round, shown - layout.first_entry);
        for (size_t i = 0; i < count; i++)
            layout.pieces[i] = OUTPUT_MEMORY;
        parallel_for(count, print_entry, &layout);
        for (size_t i = 0; i < count; i++) {
            output_bytes(output, layout.pieces[i].data, layout.pieces[i].size);
            output_deinit(&layout.pieces[i]);
        }
        layout.first_entry += count;
    }
    output_string(output, style->quiet ? "\n" : "\n\n");
    free(layout.pieces);
}
