/* The tree table that every screen is. Rows are made only when they come into sight, and there is
 * no list of the visible ones, so opening everything costs no more than one screen. What is open,
 * and where the cursor is, are kept by the rows' identities, and so outlast a reload. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vector.h"
#include "tui/terminal.h"

struct row {
    /* The source sets these. */
    uint64_t identity; /* among its siblings; the same after a reload */
    int kind;
    void *item, *owner;
    uint64_t weight; /* for a flame graph */
    bool expandable;
    bool starts_open;
    bool continues; /* the main line: comes last, starts open and is not indented */
    bool reserved;  /* opens only when it is asked to by itself, and follows the rest */

    struct row *parent, *children;
    uint32_t child_count, depth, indent;
    bool loaded, matched;
};

typedef VECTOR(struct row) row_list;

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_TEXT,
    COLUMN_TREE,    /* exactly one */
    COLUMN_PICTURE, /* at most one, and last; its cells fill whatever width it has */
};

struct column {
    int id;
    const char *heading;
    enum column_kind kind;
    int expendable; /* on a narrow screen the highest goes first; 0 stays */
    int widest;     /* of the cells that have been in sight */
    int width;      /* 0 if there is no room for it */
};

struct cell {
    struct output text;
    double order; /* in a COLUMN_NUMBER */
    enum style style;
    VECTOR(enum style) styles; /* in a COLUMN_PICTURE, for each character */
};

struct outline;

struct outline_source {
    /* Adds the columns, and gets ready for `children`. */
    void (*load)(struct outline *outline);
    /* The root has no parent. */
    void (*children)(struct outline *outline, struct row *parent, row_list *children);
    void (*cell)(struct outline *outline, const struct row *row, int column, struct cell *cell);
    /* The rows are gone. May be NULL. */
    void (*unload)(struct outline *outline);
    /* The filter applies to rows down to this depth. The top level is 1. */
    uint32_t filtered_depth;
};

#define UNSORTED (-1)
/* The least share of the screen that a COLUMN_PICTURE has. */
#define PICTURE_PERCENT 38

/* Zero it, and set `source` and `sort_column`. */
struct outline {
    const struct outline_source *source;
    VECTOR(struct column) columns;
    int sort_column; /* an id, or UNSORTED for the source's order */
    bool reversed;
    char filter[128];

    struct row root;
    struct row *cursor; /* NULL if there are no rows */
    int line;           /* of the cursor, on the screen */
    int scroll;         /* how many characters of each name are off to the left */

    bool loaded;
    u64_table folds;
    uint64_t fold_count;
    VECTOR(uint64_t) trail; /* the identities from the cursor up, while it is not loaded */
    size_t trail_index;
    struct arena arena;
    struct cell cell;
};

/* Each does nothing the second time. Unload before anything changes that rows point at. */
void outline_load(struct outline *outline);
void outline_unload(struct outline *outline);
/* The same, for rows that will have little to do with the present ones. */
void outline_restart(struct outline *outline);
void outline_deinit(struct outline *outline);

void outline_add_column(struct outline *outline, struct column column);
/* Valid until the next call; its text is terminated. */
const struct cell *outline_cell(struct outline *outline, const struct row *row, int column);
/* The text in the tree's column. */
const char *outline_name(struct outline *outline, const struct row *row);
bool outline_matches(struct outline *outline, const struct row *row);

/* Makes the row's children, and says how many there are. */
size_t outline_children(struct outline *outline, struct row *row);
bool outline_is_open(const struct outline *outline, const struct row *row);
/* With `deeply`, everything under the row too. */
void outline_fold(struct outline *outline, struct row *row, bool open, bool deeply);

/* The visible rows in order; NULL past either end. */
struct row *outline_next(struct outline *outline, struct row *row);
struct row *outline_previous(struct outline *outline, struct row *row);
void outline_move(struct outline *outline, int lines);
void outline_move_to_end(struct outline *outline);

/* The row's ancestor at a depth, or the row itself if it is no deeper. */
struct row *row_ancestor(struct row *row, uint32_t depth);

static inline size_t row_index(const struct row *row)
{
    return (size_t)(row - row->parent->children);
}

/* Draws `height` lines from `top`, the first being the headings if they are wanted. */
void outline_draw(struct outline *outline, int top, int height, bool headings);
/* Every visible row as text, with no name cut. */
void outline_print(struct outline *outline, struct output *output);
