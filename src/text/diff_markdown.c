#include "text/diff_markdown.h"

#include "base/escape.h"
#include "text/diff.h"

/* GitHub takes a comment of at most 65,536 characters. */
#define MOST_ROWS 25
#define MOST_ITEMS 10
#define LONGEST_NAME 200
#define LONGEST_MESSAGE 600

static const enum diff_cell cells[] = {DIFF_OLD, DIFF_NEW, DIFF_CHANGE, DIFF_RATIO};

/* Only in a code span are links, mentions and HTML all plain text. The characters that could end
 * the span or its cell become \xNN, as control characters do. */
static void print_code(struct output *output, const char *text, size_t longest)
{
    AUTO_OUTPUT struct output escaped = OUTPUT_MEMORY;
    size_t size = utf8_cut(text, strnlen(text, longest));
    escape_text_bytes(&escaped, text, size);
    output_string(output, *text ? "`" : "` ");
    for (size_t i = 0; i < escaped.size; i++) {
        if (escaped.data[i] == '`' || escaped.data[i] == '|')
            output_printf(output, "\\x%02x", escaped.data[i]);
        else
            output_char(output, escaped.data[i]);
    }
    output_string(output, text[size] ? "...`" : "`");
}

static void print_item(struct output *output, const char *text, size_t index, size_t count)
{
    if (index < MOST_ITEMS) {
        output_string(output, "- ");
        print_code(output, text, LONGEST_MESSAGE);
        output_char(output, '\n');
    } else if (index == MOST_ITEMS) {
        output_printf(output, "- and %zu more\n", count - index);
    }
}

static void print_verdict(struct output *output, const struct gate *gate)
{
    if (gate->failures.count || gate->is_damaged)
        output_string(output, "**Failed:** a run failed or is incomplete, so the figures do not "
                              "show the same work.\n");
    else if (gate->excesses.count)
        output_printf(output, "**Failed:** the rows in bold grew by more than %g%%.\n",
                      gate->percent);
    else
        output_printf(output, "**Passed:** nothing grew by more than %g%% and beyond noise.\n",
                      gate->percent);
    output_string(output, gate->failures.count ? "\n" : "");
    for (size_t i = 0; i < gate->failures.count; i++)
        print_item(output, gate->failures.items[i], i, gate->failures.count);
    output_char(output, '\n');
}

static bool exceeds(const struct gate *gate, const struct diff_row *row)
{
    return gate && diff_row_exceeds(row, gate->percent);
}

static void print_row(struct output *output, const struct diff_table *table,
                      const struct diff_row *row, bool is_bold)
{
    const struct sort_keys *keys = &table->new.query.keys;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    for (size_t i = 0; i < keys->count; i++, text.size = 0) {
        output_string(output, "| ");
        if (row->labels) {
            label_print(&keys->keys[i], row->labels[i], table->new.frames, &text);
            print_code(output, output_as_string(&text), LONGEST_NAME);
        } else if (!i) {
            output_string(output, "Total");
        }
        output_char(output, ' ');
    }
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++, text.size = 0) {
        diff_print_cell(&text, table, row, cells[i]);
        const char *cell = output_as_string(&text);
        output_printf(output, is_bold ? "| **%s%s** " : "| %s%s ", *cell == '~' ? "\\" : "", cell);
    }
    output_string(output, "|\n");
}

static void print_headings(struct output *output, const struct diff_table *table)
{
    const struct sort_keys *keys = &table->new.query.keys;
    output_string(output, "### ");
    print_code(output, table->new.event.name, LONGEST_NAME);
    output_string(output, "\n\n");
    for (const struct sort_key *key = keys->keys; key < keys->keys + keys->count; key++) {
        output_string(output, "| ");
        if (key->style == LABEL_FIELD)
            print_code(output, key->heading, LONGEST_NAME);
        else
            output_string(output, key->heading + strspn(key->heading, " "));
        output_char(output, ' ');
    }
    for (size_t i = 0; i < ARRAY_SIZE(cells); i++)
        output_printf(output, "| %s ", diff_cell_heading(cells[i]));
    output_string(output, "|\n");
    for (size_t i = 0; i < keys->count + ARRAY_SIZE(cells); i++)
        output_string(output, i < keys->count ? "|---" : "|--:");
    output_string(output, "|\n");
}

/* The rows that exceed the limit have the first claim to a place. */
static void print_table(struct output *output, const struct diff_table *table,
                        const struct gate *gate)
{
    print_headings(output, table);
    print_row(output, table, &table->total, exceeds(gate, &table->total));
    size_t others = MOST_ROWS, shown = 0;
    vector_for_each (row, &table->rows)
        others -= others && exceeds(gate, row);
    vector_for_each (row, &table->rows) {
        if (shown == MOST_ROWS || (!others && !exceeds(gate, row)))
            continue;
        others -= !exceeds(gate, row);
        shown++;
        print_row(output, table, row, exceeds(gate, row));
    }
    size_t left = table->rows.count - shown;
    if (left)
        output_printf(output, "\n%zu more %s left out.\n", left, left == 1 ? "row is" : "rows are");
    output_char(output, '\n');
}

void diff_print_markdown(struct output *output, const struct diff *diff, const struct gate *gate,
                         struct warnings *warnings)
{
    if (gate)
        print_verdict(output, gate);
    vector_for_each (table, &diff->tables)
        print_table(output, *table, gate);
    diff_print_runs(output, diff);
    output_printf(output, "%s\\~ marks a change that is within noise.\n",
                  noise_model_has_spread(&diff->noise) ? " " : "");
    warnings_sort(warnings);
    output_string(output, warnings->list.count ? "\nWarnings:\n\n" : "");
    for (size_t i = 0; i < warnings->list.count; i++)
        print_item(output, warnings->list.items[i].message, i, warnings->list.count);
}
