/* Lays out an outline's columns for the rows in sight, and draws them. */
#include "base/escape.h"
#include "tui/outline.h"

#define GAP 1
#define LEVEL_WIDTH 2
#define ROOMY_NAME 30 /* columns are dropped to leave the tree this much */
#define NARROWEST_TEXT 9

typedef VECTOR(struct row *) row_pointers;

static void find_rows_in_sight(struct outline *outline, int height, row_pointers *rows)
{
    struct row *first = outline->cursor, *row;
    int wanted = MIN(outline->line, height - 1), below = 0;
    for (row = first; below < height - MAX(wanted, 0) && row; row = outline_next(outline, row))
        below++;
    wanted = MAX(wanted, height - below);
    for (outline->line = 0; outline->line < wanted && (row = outline_previous(outline, first));
         outline->line++)
        first = row;
    for (row = first; row && (int)rows->count < height; row = outline_next(outline, row))
        vector_push(rows, row);
}

static void measure_row(struct outline *outline, const struct row *row)
{
    vector_for_each (column, &outline->columns) {
        if (column->kind == COLUMN_PICTURE)
            continue;
        int width = terminal_measure(outline_cell(outline, row, column->id)->text.data);
        if (column->kind == COLUMN_TREE)
            width += LEVEL_WIDTH * ((int)row->indent + 1);
        column->widest = MAX(column->widest, width);
    }
}

/* A heading has room for the arrow of the sort order. */
static int heading_width(const struct column *column)
{
    return terminal_measure(column->heading) + (column->kind == COLUMN_TREE ? LEVEL_WIDTH + 1 : 1);
}

static int gap_before(const struct column *column)
{
    return column->kind == COLUMN_TEXT || column->kind == COLUMN_PICTURE ? 2 * GAP : GAP;
}

static int room_left(const struct outline *outline, int width)
{
    vector_for_each (column, &outline->columns)
        width -=
            column->width && column->kind != COLUMN_TREE ? column->width + gap_before(column) : 0;
    return width - GAP;
}

static struct column *widest_text(struct outline *outline)
{
    struct column *widest = NULL;
    vector_for_each (column, &outline->columns) {
        if (column->kind == COLUMN_TEXT && (!widest || column->width > widest->width))
            widest = column;
    }
    return widest;
}

static bool drop_column(struct outline *outline)
{
    struct column *chosen = NULL;
    vector_for_each (column, &outline->columns) {
        if (column->width && column->id != outline->sort_column &&
            column->expendable > (chosen ? chosen->expendable : 0))
            chosen = column;
    }
    if (chosen)
        chosen->width = 0;
    return chosen;
}

static void fit_columns(struct outline *outline, int width)
{
    struct column *tree = outline->columns.items, *text;
    vector_for_each (column, &outline->columns) {
        column->width = column->kind == COLUMN_PICTURE ? width * PICTURE_PERCENT / 100
                                                       : MAX(column->widest, heading_width(column));
        tree = column->kind == COLUMN_TREE ? column : tree;
    }
    int fair_share = MAX(width / 7, NARROWEST_TEXT), wanted = MIN(tree->width, ROOMY_NAME);
    while (room_left(outline, width) < tree->width && (text = widest_text(outline)) &&
           text->width > fair_share)
        text->width--;
    while (room_left(outline, width) < wanted && drop_column(outline))
        continue;
    int room = MAX(room_left(outline, width), NARROWEST_TEXT);
    tree->width = tree == vector_last(&outline->columns) ? room : MIN(tree->width, room);
    if (vector_last(&outline->columns)->kind == COLUMN_PICTURE)
        vector_last(&outline->columns)->width += room - tree->width;
}

static bool is_last(const struct row *row)
{
    return row_index(row) + 1 == row->parent->child_count || row[1].continues;
}

/* The lines that lead to a row, without the first `hidden` levels, and then its mark. */
static void spell_guides(const struct outline *outline, const struct row *row, uint32_t hidden,
                         struct output *text)
{
    size_t levels = row->indent - MIN(hidden, row->indent);
    AUTO_FREE const struct row **forks = xcalloc(levels, sizeof(struct row *));
    for (const struct row *above = row; above->indent > hidden; above = above->parent)
        forks[above->indent - hidden - 1] = above;
    for (size_t i = 0; i < levels; i++) {
        bool own = forks[i] == row, last = is_last(forks[i]);
        output_string(text, own    ? terminal_glyph(last ? GLYPH_LAST_FORK : GLYPH_FORK)
                            : last ? " "
                                   : terminal_glyph(GLYPH_STEM));
        output_string(text, own ? terminal_glyph(GLYPH_RULE) : " ");
    }
    bool open = outline_is_open(outline, row);
    output_string(text, row->expandable && !open ? terminal_glyph(GLYPH_CLOSED)
                        : row->continues         ? terminal_glyph(GLYPH_ONWARD)
                        : open                   ? terminal_glyph(GLYPH_OPEN)
                                                 : " ");
    output_char(text, ' ');
}

static const char *skip_characters(const char *text, int count)
{
    for (; *text && (count > 0 || (*text & 0xc0) == 0x80); text++)
        count -= (*text & 0xc0) != 0x80;
    return text;
}

static void draw_picture(const struct cell *cell, int y, int x)
{
    const char *text = cell->text.data;
    vector_for_each (style, &cell->styles) {
        const char *next = skip_characters(text, 1);
        AUTO_FREE char *character = xstrndup(text, (size_t)(next - text));
        x += terminal_write(y, x, 1, *style, character);
        text = next;
    }
}

static void draw_row(struct outline *outline, const struct row *row, int y, uint32_t hidden)
{
    bool chosen = row == outline->cursor;
    terminal_fill(y, 0, terminal_width(), chosen ? STYLE_CURSOR : STYLE_PLAIN);
    int x = 0;
    vector_for_each (column, &outline->columns) {
        if (!column->width)
            continue;
        x += gap_before(column);
        const struct cell *cell = outline_cell(outline, row, column->id);
        if (column->kind == COLUMN_PICTURE) {
            draw_picture(cell, y, x);
            break;
        }
        const char *text = cell->text.data;
        int used = column->kind == COLUMN_NUMBER ? column->width - terminal_measure(text) : 0;
        if (column->kind == COLUMN_TREE) {
            AUTO_OUTPUT struct output guides = OUTPUT_MEMORY;
            spell_guides(outline, row, hidden, &guides);
            used = terminal_write(y, x, column->width, chosen ? STYLE_CURSOR : STYLE_FAINT,
                                  output_as_string(&guides));
            text = skip_characters(text, outline->scroll);
        }
        terminal_write(y, x + used, column->width - used, chosen ? STYLE_CURSOR : cell->style,
                       text);
        x += column->width;
    }
}

static void draw_headings(const struct outline *outline, int y)
{
    terminal_fill(y, 0, terminal_width(), STYLE_HEADING);
    int x = 0;
    vector_for_each (column, &outline->columns) {
        if (!column->width)
            continue;
        x += gap_before(column);
        bool sorted = column->id == outline->sort_column, number = column->kind == COLUMN_NUMBER;
        const char *arrow = !sorted ? ""
                                    : terminal_glyph(number != outline->reversed ? GLYPH_DESCENDING
                                                                                 : GLYPH_ASCENDING);
        AUTO_FREE char *text =
            xasprintf("%s%s", number ? arrow : column->heading, number ? column->heading : arrow);
        int offset = number                        ? column->width - terminal_measure(text)
                     : column->kind == COLUMN_TREE ? LEVEL_WIDTH
                                                   : 0;
        terminal_write(y, x + offset, column->width - offset, sorted ? STYLE_SORTED : STYLE_HEADING,
                       text);
        x += column->width;
    }
}

/* How many levels of indentation must go for the cursor's name to be readable. */
static uint32_t levels_to_hide(const struct outline *outline)
{
    int room = 0;
    vector_for_each (column, &outline->columns) {
        if (column->kind == COLUMN_TREE && column->width >= column->widest)
            return 0;
        room = column->kind == COLUMN_TREE ? column->width : room;
    }
    uint32_t fitting = (uint32_t)MAX(room / 3 / LEVEL_WIDTH, 2);
    return outline->cursor->indent - MIN(fitting, outline->cursor->indent);
}

void outline_draw(struct outline *outline, int top, int height, bool headings)
{
    AUTO_VECTOR row_pointers rows = {0};
    if (outline->cursor && height > headings)
        find_rows_in_sight(outline, height - headings, &rows);
    vector_for_each (row, &rows)
        measure_row(outline, *row);
    fit_columns(outline, terminal_width());
    if (headings)
        draw_headings(outline, top++);
    vector_for_each (row, &rows)
        draw_row(outline, *row, top++, levels_to_hide(outline));
}

/* A NULL row gives the headings. The tree comes last, where its width does not matter. */
static void print_row(struct outline *outline, const struct row *row, struct output *output)
{
    vector_for_each (column, &outline->columns) {
        if (column->kind == COLUMN_TREE)
            continue;
        int width = MAX(column->widest, heading_width(column));
        escape_text_padded(
            output, row ? outline_cell(outline, row, column->id)->text.data : column->heading,
            column->kind == COLUMN_NUMBER ? width : -width);
        output_repeat(output, ' ', 2);
    }
    if (row) {
        spell_guides(outline, row, 0, output);
        escape_text(output, outline_name(outline, row));
    }
    output_char(output, '\n');
}

void outline_print(struct outline *outline, struct output *output)
{
    print_row(outline, NULL, output);
    for (struct row *row = outline_next(outline, &outline->root); row && !output->failure;
         row = outline_next(outline, row))
        print_row(outline, row, output);
}
