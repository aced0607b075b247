#include "text/diff.h"

#include <math.h>

#include "base/escape.h"
#include "text/amount.h"
#include "text/report.h"

#define CELL_WIDTH 9

const char *diff_cell_heading(enum diff_cell cell)
{
    static const char *const headings[DIFF_CELL_COUNT] = {"Old",   "New",   "Change", "Ratio",
                                                          "Old %", "New %", "Delta %"};
    return headings[cell];
}

static void print_weight(struct output *output, double weight, bool is_time)
{
    if (is_time)
        print_duration(output, weight, AMOUNT_COMPACT, 0);
    else
        print_compact_count(output, weight);
}

static void print_ratio(struct output *output, const struct diff_row *row)
{
    output_string(output, row->is_noise ? "~" : "");
    if (isinf(row->ratio) || row->ratio == 0)
        output_string(output, row->new.weight ? "new" : "gone");
    else
        output_printf(output, "%.*fx", row->ratio >= 100 ? 0 : row->ratio >= 2 ? 1 : 2, row->ratio);
}

void diff_print_cell(struct output *output, const struct diff_table *table,
                     const struct diff_row *row, enum diff_cell cell)
{
    bool is_time = table->new.event.weighs_time;
    if (cell == DIFF_OLD || cell == DIFF_NEW) {
        print_weight(output, (double)(cell == DIFF_OLD ? row->old : row->new).weight, is_time);
    } else if (cell == DIFF_CHANGE) {
        output_string(output, row->change > 0 ? "+" : row->change < 0 ? "-" : "");
        print_weight(output, fabs(row->change), is_time);
    } else if (cell == DIFF_RATIO) {
        print_ratio(output, row);
    } else if (cell == DIFF_SHARE_CHANGE) {
        output_printf(output, "%+.2f%%", row->new_percent - row->old_percent);
    } else {
        output_printf(output, "%.2f%%",
                      cell == DIFF_OLD_SHARE ? row->old_percent : row->new_percent);
    }
}

void diff_print_labels(struct output *output, const struct diff_table *table,
                       const struct diff_row *row)
{
    const struct sort_keys *keys = &table->new.query.keys;
    output_string(output, row->labels ? "" : "the total");
    for (size_t i = 0; row->labels && i < keys->count; i++) {
        output_string(output, i ? " " : "");
        label_print(&keys->keys[i], row->labels[i], table->new.frames, output);
    }
}

void diff_print_runs(struct output *output, const struct diff *diff)
{
    size_t old = diff->noise.old_runs, new = diff->noise.new_runs;
    if (old != new)
        output_printf(output, "New is the sum of %zu run%s, and Old is scaled to that from %zu.",
                      new, plural(new), old);
    else if (new > 1)
        output_printf(output, "Each side is the sum of %zu runs.", new);
}

struct layout {
    const struct diff *diff;
    const struct diff_table *table;
    const struct diff_style *style;
    size_t widths[MOST_SORT_KEYS];
    struct output scratch;
};

static const char *label_text(struct layout *layout, const struct diff_row *row, size_t key)
{
    const struct profile_table *table = &layout->table->new;
    layout->scratch.size = 0;
    label_print(&table->query.keys.keys[key], row->labels[key], table->frames, &layout->scratch);
    return output_as_string(&layout->scratch);
}

/* The last column is not padded. */
static void measure(struct layout *layout)
{
    const struct sort_keys *keys = &layout->table->new.query.keys;
    for (size_t key = 0; key + 1 < keys->count; key++) {
        layout->widths[key] = escaped_width(keys->keys[key].heading);
        vector_for_each (row, &layout->table->rows) {
            size_t width = escaped_width(label_text(layout, row, key));
            layout->widths[key] = MAX(layout->widths[key], width);
        }
    }
}

static void print_heading(struct output *output, const struct layout *layout)
{
    const struct diff_table *table = layout->table;
    const struct diff_row *total = &table->total;
    output_string(output, "# Event '");
    escape_text(output, table->new.event.name);
    static const char *const joints[] = {"': ", " -> ", ", ", ", "};
    for (enum diff_cell cell = DIFF_OLD; cell <= DIFF_RATIO; cell++) {
        output_string(output, joints[cell]);
        diff_print_cell(output, table, total, cell);
    }
    output_printf(output, " (%" PRIu64 " -> %" PRIu64 " %s)\n", total->old.count, total->new.count,
                  table->new.event.is_spans ? "spans" : "samples");
    if (noise_model_has_spread(&layout->diff->noise)) {
        output_string(output, "# ");
        diff_print_runs(output, layout->diff);
        output_string(output, "\n# ~ marks a change that is within the noise between runs.\n");
    } else if (total->margin > 0) {
        output_string(output, "# ~ marks a change that is within sampling noise.\n");
    }
    output_string(output, "#\n#");
    for (enum diff_cell cell = 0; cell < DIFF_CELL_COUNT; cell++)
        output_printf(output, "%*s", CELL_WIDTH + (cell > 0), diff_cell_heading(cell));
    for (size_t key = 0; key < table->new.query.keys.count; key++) {
        output_string(output, "  ");
        escape_text_padded(output, table->new.query.keys.keys[key].heading,
                           -(int)layout->widths[key]);
    }
    output_string(output, "\n#\n");
}

static void print_row(struct output *output, struct layout *layout, const struct diff_row *row)
{
    bool coloured = layout->style->colour && !row->is_noise && row->change != 0;
    for (enum diff_cell cell = 0; cell < DIFF_CELL_COUNT; cell++) {
        layout->scratch.size = 0;
        diff_print_cell(&layout->scratch, layout->table, row, cell);
        if (coloured && cell == DIFF_CHANGE)
            output_string(output, row->change > 0 ? "\033[31m" : "\033[32m");
        output_printf(output, " %*s", CELL_WIDTH, output_as_string(&layout->scratch));
        if (coloured && cell == DIFF_RATIO)
            output_string(output, "\033[m");
    }
    for (size_t key = 0; key < layout->table->new.query.keys.count; key++) {
        output_string(output, "  ");
        escape_text_padded(output, label_text(layout, row, key), -(int)layout->widths[key]);
    }
    output_char(output, '\n');
}

void diff_print(struct output *output, const struct diff *diff, const struct diff_style *style)
{
    for (size_t i = 0; !style->quiet && i < diff->renamings.count; i++) {
        output_string(output, "# Renamed: ");
        escape_text(output, diff->renamings.items[i].old_object);
        output_string(output, " -> ");
        escape_text(output, diff->renamings.items[i].new_object);
        output_char(output, '\n');
    }
    vector_for_each (table, &diff->tables) {
        struct layout layout = {diff, *table, style, .scratch = OUTPUT_MEMORY};
        measure(&layout);
        output_string(output, table == diff->tables.items ? "" : "\n");
        if (!style->quiet)
            print_heading(output, &layout);
        vector_for_each (row, &(*table)->rows)
            print_row(output, &layout, row);
        output_deinit(&layout.scratch);
    }
}

static void put_side(struct json *json, const char *key, struct amount amount, double percent)
{
    json_begin_object(json, key);
    json_unsigned(json, "samples", amount.count);
    json_unsigned(json, "period", amount.weight);
    json_double(json, "percent", percent, 4);
    json_end_object(json);
}

static void put_row(struct json *json, const char *key, const struct diff_table *table,
                    const struct diff_row *row, double limit_percent)
{
    json_begin_object(json, key);
    if (row->labels)
        report_json_labels(json, &table->new, &(struct entry){.labels = row->labels});
    put_side(json, "old", row->old, row->old_percent);
    put_side(json, "new", row->new, row->new_percent);
    json_signed(json, "change", (int64_t)(row->new.weight - row->old.weight));
    if (table->new.event.weighs_time)
        json_signed(json, "change_ns", (int64_t)(row->new.weight - row->old.weight));
    json_double(json, "ratio", row->ratio, 4);
    json_double(json, "share_change", row->new_percent - row->old_percent, 4);
    json_double(json, "margin", row->margin, 0);
    json_bool(json, "noise", row->is_noise);
    if (limit_percent >= 0)
        json_bool(json, "exceeds", diff_row_exceeds(row, limit_percent));
    json_end_object(json);
}

static void put_gate(struct json *json, const struct gate *gate)
{
    json_bool(json, "passed", gate_passes(gate));
    json_begin_array(json, "failed_runs");
    vector_for_each (failure, &gate->failures)
        json_string(json, NULL, *failure);
    json_end_array(json);
}

void diff_json(struct json *json, const struct diff *diff, const struct gate *gate)
{
    double limit_percent = gate ? gate->percent : -1;
    if (gate)
        put_gate(json, gate);
    json_unsigned(json, "old_runs", diff->noise.old_runs);
    json_unsigned(json, "new_runs", diff->noise.new_runs);
    json_begin_array(json, "renamed");
    vector_for_each (renaming, &diff->renamings) {
        json_begin_object(json, NULL);
        json_string(json, "old", renaming->old_object);
        json_string(json, "new", renaming->new_object);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "events");
    vector_for_each (table, &diff->tables) {
        json_begin_object(json, NULL);
        json_string(json, "name", (*table)->new.event.name);
        put_row(json, "total", *table, &(*table)->total, limit_percent);
        json_begin_array(json, "rows");
        vector_for_each (row, &(*table)->rows)
            put_row(json, NULL, *table, row, limit_percent);
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}
