#include "tui/outline.h"

/* A fold is stored as its serial number and whether it opened. The latest that applies wins. */
#define DEEP_FOLD UINT64_C(0x9e3779b97f4a7c15)

struct ranked_row {
    const struct row *row;
    double order;
    const char *text;
};

void outline_add_column(struct outline *outline, struct column column)
{
    vector_push(&outline->columns, column);
}

const struct cell *outline_cell(struct outline *outline, const struct row *row, int column)
{
    struct cell *cell = &outline->cell;
    cell->text.fd = -1;
    cell->text.size = cell->styles.count = 0;
    cell->order = 0;
    cell->style = STYLE_PLAIN;
    outline->source->cell(outline, row, column, cell);
    output_as_string(&cell->text);
    return cell;
}

const char *outline_name(struct outline *outline, const struct row *row)
{
    vector_for_each (column, &outline->columns) {
        if (column->kind == COLUMN_TREE)
            return outline_cell(outline, row, column->id)->text.data;
    }
    return "";
}

bool outline_matches(struct outline *outline, const struct row *row)
{
    const char *filter = outline->filter;
    bool exact_case = strpbrk(filter, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return (exact_case ? strstr : strcasestr)(outline_name(outline, row), filter);
}

/* Whether the filter keeps a row: for its own name, an ancestor's or a descendant's. */
static bool passes_filter(struct outline *outline, struct row *row)
{
    uint32_t deepest = outline->source->filtered_depth;
    if (!*outline->filter || row->depth > deepest)
        return true;
    row->matched = row->parent->matched || outline_matches(outline, row);
    if (row->matched || row->depth == deepest || !row->expandable)
        return row->matched;
    AUTO_VECTOR row_list children = {0};
    outline->source->children(outline, row, &children);
    vector_for_each (child, &children) {
        child->parent = row;
        child->depth = row->depth + 1;
        if (passes_filter(outline, child))
            return true;
    }
    return false;
}

static int compare_ranked(const void *left, const void *right, void *context)
{
    const struct ranked_row *a = left, *b = right;
    if (a->row->continues != b->row->continues)
        return a->row->continues - b->row->continues;
    if (a->row->reserved != b->row->reserved)
        return a->row->reserved - b->row->reserved;
    int order = a->text ? strverscmp(a->text, b->text) : COMPARE(b->order, a->order);
    return (*(const bool *)context ? -order : order) ?: COMPARE(a->row, b->row);
}

static const struct column *sorted_column(const struct outline *outline)
{
    vector_for_each (column, &outline->columns) {
        if (column->id == outline->sort_column)
            return column;
    }
    return NULL;
}

static void adopt_sorted(struct outline *outline, struct row *parent, const row_list *rows)
{
    const struct column *column = rows->count > 1 ? sorted_column(outline) : NULL;
    AUTO_FREE struct ranked_row *ranked = xcalloc(rows->count, sizeof *ranked);
    CLEANUP(arena_deinit) struct arena texts = {0};
    for (size_t i = 0; i < rows->count; i++) {
        ranked[i].row = &rows->items[i];
        const struct cell *cell = column ? outline_cell(outline, ranked[i].row, column->id) : NULL;
        if (cell && column->kind == COLUMN_NUMBER)
            ranked[i].order = cell->order;
        else if (cell)
            ranked[i].text = arena_string(&texts, cell->text.data);
    }
    if (column || parent->parent)
        qsort_r(ranked, rows->count, sizeof *ranked, compare_ranked, &outline->reversed);
    parent->children = arena_allocate(&outline->arena, (rows->count + 1) * sizeof(struct row));
    parent->child_count = (uint32_t)rows->count;
    for (size_t i = 0; i < rows->count; i++)
        parent->children[i] = *ranked[i].row;
}

size_t outline_children(struct outline *outline, struct row *row)
{
    if (row->loaded || !row->expandable)
        return row->child_count;
    row->loaded = true;
    AUTO_VECTOR row_list rows = {0};
    outline->source->children(outline, row, &rows);
    size_t kept = 0;
    vector_for_each (child, &rows) {
        child->parent = row;
        child->depth = row->depth + 1;
        child->indent = row->parent ? row->indent + !child->continues : 0;
        child->identity = hash_u64(hash_u64(row->identity + 1) ^ child->identity);
        if (passes_filter(outline, child))
            rows.items[kept++] = *child;
    }
    rows.count = kept;
    adopt_sorted(outline, row, &rows);
    return row->child_count;
}

static uint64_t fold_of(const struct outline *outline, uint64_t key)
{
    const struct u64_entry *fold = u64_table_find(&outline->folds, key);
    return fold ? fold->value : 0;
}

bool outline_is_open(const struct outline *outline, const struct row *row)
{
    if (!row->parent || !row->expandable)
        return row->expandable;
    uint64_t own = fold_of(outline, row->identity), inherited = 0;
    for (const struct row *above = row; above; above = above->parent) {
        uint64_t fold = fold_of(outline, above->identity ^ DEEP_FOLD);
        inherited = MAX(inherited, fold);
        if (above->reserved)
            break;
    }
    if (own > inherited)
        return own & 1;
    return row->continues || (inherited ? inherited & 1 : row->starts_open);
}

void outline_fold(struct outline *outline, struct row *row, bool open, bool deeply)
{
    if (!row->parent)
        table_clear(&outline->folds);
    u64_table_get(&outline->folds, row->identity ^ (deeply ? DEEP_FOLD : 0))->value =
        ++outline->fold_count << 1 | open;
    if (!open && outline->cursor && row_ancestor(outline->cursor, row->depth) == row)
        outline->cursor = row_ancestor(outline->cursor, MAX(row->depth, 1));
}

struct row *row_ancestor(struct row *row, uint32_t depth)
{
    while (row->depth > depth)
        row = row->parent;
    return row;
}

static bool shows_children(struct outline *outline, struct row *row)
{
    return outline_is_open(outline, row) && outline_children(outline, row);
}

struct row *outline_next(struct outline *outline, struct row *row)
{
    if (shows_children(outline, row))
        return row->children;
    for (; row->parent; row = row->parent) {
        if (row_index(row) + 1 < row->parent->child_count)
            return row + 1;
    }
    return NULL;
}

static struct row *last_under(struct outline *outline, struct row *row)
{
    while (shows_children(outline, row))
        row = &row->children[row->child_count - 1];
    return row;
}

struct row *outline_previous(struct outline *outline, struct row *row)
{
    if (row_index(row))
        return last_under(outline, row - 1);
    return row->depth > 1 ? row->parent : NULL;
}

void outline_move(struct outline *outline, int lines)
{
    int step = lines > 0 ? 1 : -1;
    for (; outline->cursor && lines; lines -= step) {
        struct row *row = (step > 0 ? outline_next : outline_previous)(outline, outline->cursor);
        if (!row)
            return;
        outline->cursor = row;
        outline->line += step;
    }
}

void outline_move_to_end(struct outline *outline)
{
    if (outline->cursor)
        outline->cursor = last_under(outline, &outline->root);
    outline->line = INT16_MAX;
}

/* Goes as far down the trail as it still leads. */
static void find_cursor(struct outline *outline)
{
    struct row *row = &outline->root;
    for (size_t step = outline->trail.count; step-- && outline_children(outline, row);) {
        struct row *child = row->children, *end = child + row->child_count;
        while (child < end && child->identity != outline->trail.items[step])
            child++;
        if (child == end && (!row->parent || !step))
            row = &row->children[MIN(outline->trail_index, row->child_count - 1)];
        if (child == end)
            break;
        row = child;
    }
    outline->cursor = row->parent ? row : row->child_count ? row->children : NULL;
}

void outline_load(struct outline *outline)
{
    if (outline->loaded)
        return;
    outline->loaded = true;
    outline->columns.count = 0;
    outline->root = (struct row){.expandable = true};
    outline->source->load(outline);
    if (outline->sort_column != UNSORTED && !sorted_column(outline)) {
        outline->sort_column = outline->columns.items[0].id;
        outline->reversed = false;
    }
    outline_children(outline, &outline->root);
    find_cursor(outline);
}

void outline_unload(struct outline *outline)
{
    if (!outline->loaded)
        return;
    struct row *cursor = outline->cursor;
    outline->trail.count = 0;
    outline->trail_index = cursor ? row_index(cursor) : 0;
    /* A cursor at the very top stays there while a live table changes its order. */
    bool at_top = cursor == outline->root.children;
    for (struct row *row = cursor; !at_top && row && row->parent; row = row->parent)
        vector_push(&outline->trail, row->identity);
    outline->cursor = NULL;
    outline->loaded = false;
    arena_deinit(&outline->arena);
    if (outline->source->unload)
        outline->source->unload(outline);
}

void outline_restart(struct outline *outline)
{
    outline_unload(outline);
    outline->trail.count = 0;
    outline->line = outline->scroll = 0;
}

void outline_deinit(struct outline *outline)
{
    outline_unload(outline);
    vector_deinit(&outline->columns);
    vector_deinit(&outline->trail);
    table_deinit(&outline->folds);
    output_deinit(&outline->cell.text);
    vector_deinit(&outline->cell.styles);
}
