/* A flame graph: the outline of all chains, drawn as boxes that hang from the root. */
#include "tui/screens/profile_parts.h"

#define LINES_UNDER_CURSOR 4

struct box {
    struct row *row;
    double x, width;
};

typedef VECTOR(struct box) box_list;

static struct profile_screen *flame_of(struct screen *screen)
{
    return (struct profile_screen *)screen;
}

static void load(struct outline *outline)
{
    struct profile_screen *self = (struct profile_screen *)outline;
    const struct profile_table *table = profile_model_chains(self->model);
    self->calls = (struct call_rows){table, .style.tree.order =
                                                outline->reversed ? TREE_CALLEE : TREE_CALLER};
    self->whole = !table ? 0 : (self->model->relative ? table->shown : table->whole).weight;
    outline_add_column(outline, (struct column){0, "", COLUMN_TREE});
}

static void cell(struct outline *outline, const struct row *row, UNUSED int column,
                 struct cell *cell)
{
    call_row_name(&((struct profile_screen *)outline)->calls, row, cell);
}

static int left_edge(const struct box *box)
{
    return (int)(box->x + 0.5);
}

static int columns_of(const struct box *box)
{
    return (int)(box->x + box->width + 0.5) - left_edge(box);
}

/* The box that fills the width. */
static struct box first_box(struct profile_screen *self)
{
    struct outline *outline = &self->screen.outline;
    self->zoom = MIN(self->zoom, outline->cursor->depth);
    outline->root.weight = self->calls.table->shown.weight;
    return (struct box){row_ancestor(outline->cursor, self->zoom), 0, terminal_width()};
}

/* Replaces one level's boxes by those of the next that are wide enough to see. */
static void descend(struct outline *outline, box_list *boxes)
{
    box_list next = {0};
    vector_for_each (box, boxes) {
        double x = box->x, scale = box->width / (double)MAX(box->row->weight, 1);
        for (size_t i = 0, count = outline_children(outline, box->row); i < count; i++) {
            struct row *row = &box->row->children[i];
            struct box child = {row, x, (double)row->weight * scale};
            if (child.width < 1)
                break;
            vector_push(&next, child);
            x += child.width;
        }
    }
    vector_deinit(boxes);
    *boxes = next;
}

static const struct {
    const char *object;
    enum style style;
} runtimes[] = {{"[python]", STYLE_PYTHON_BOX},
                {"[java]", STYLE_JAVA_BOX},
                {"[javascript]", STYLE_JAVASCRIPT_BOX}};

static enum style box_style(struct profile_screen *self, const struct row *row)
{
    struct outline *outline = &self->screen.outline;
    const struct named_frame *frame = call_row_frame(&self->calls, row);
    uint64_t shade = frame_identity(frame) >> 8;
    if (row == outline->cursor)
        return STYLE_CURSOR;
    if (*outline->filter && outline_matches(outline, row))
        return STYLE_MATCH;
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        if (!strcmp(frame->object, runtimes[i].object))
            return runtimes[i].style;
    }
    if (frame->level == 'k')
        return STYLE_KERNEL_BOX + shade % (STYLE_USER_BOX - STYLE_KERNEL_BOX);
    return STYLE_USER_BOX + shade % (STYLE_COUNT - STYLE_USER_BOX);
}

/* A narrow box has more use for the end of a qualified name than for its namespaces. */
static const char *fit_name(const char *name, int width)
{
    for (const char *joint; terminal_measure(name) > width && (joint = strstr(name, "::")) &&
                            !memchr(name, '<', (size_t)(joint - name));)
        name = joint + 2;
    return name;
}

static void draw_box(struct profile_screen *self, const struct box *box, int y)
{
    enum style style = box_style(self, box->row);
    int x = left_edge(box), width = columns_of(box);
    terminal_fill(y, x, width, style);
    terminal_write(y, x, width, style, terminal_glyph(GLYPH_EDGE));
    if (width > 2)
        terminal_write(y, x + 1, width - 1, style,
                       fit_name(outline_name(&self->screen.outline, box->row), width - 1));
}

static void draw(struct screen *screen, int top, int height)
{
    struct profile_screen *self = flame_of(screen);
    struct outline *outline = &screen->outline;
    if (!outline->cursor || height <= 0)
        return;
    /* Here `line` is how many levels have scrolled off the top. */
    int level = (int)outline->cursor->depth - 1, spare = MIN(LINES_UNDER_CURSOR, height / 2);
    outline->line = MAX(MIN(outline->line, level), level + 1 + spare - height);
    AUTO_VECTOR box_list boxes = {0};
    vector_push(&boxes, first_box(self));
    for (int depth = outline->line + 1; depth <= outline->line + height; depth++) {
        if (depth < (int)self->zoom) {
            struct box above = {row_ancestor(outline->cursor, (uint32_t)depth), 0,
                                terminal_width()};
            draw_box(self, &above, top++);
            continue;
        }
        while (boxes.count && (int)boxes.items->row->depth < depth)
            descend(outline, &boxes);
        vector_for_each (box, &boxes)
            draw_box(self, box, top);
        top++;
    }
}

static void move_sideways(struct screen *screen, int key)
{
    struct outline *outline = &screen->outline;
    struct row *cursor = outline->cursor;
    if (!cursor)
        return;
    AUTO_VECTOR box_list boxes = {0};
    vector_push(&boxes, first_box(flame_of(screen)));
    while (boxes.count && boxes.items->row->depth < cursor->depth)
        descend(outline, &boxes);
    size_t step = key == PRESS_LEFT ? (size_t)-1 : 1;
    for (size_t i = 0; i < boxes.count; i++) {
        if (boxes.items[i].row == cursor && i + step < boxes.count)
            outline->cursor = boxes.items[i + step].row;
    }
    /* Boxes that are too thin to draw can still be reached, and zoomed into. */
    if (outline->cursor == cursor && row_index(cursor) + step < cursor->parent->child_count)
        outline->cursor = &cursor->parent->children[row_index(cursor) + step];
}

static void move_along(struct screen *screen, int key)
{
    struct outline *outline = &screen->outline;
    bool down = key == PRESS_DOWN || key == PRESS_PAGE_DOWN || key == PRESS_END || key == ' ';
    int steps = key == PRESS_DOWN || key == PRESS_UP    ? 1
                : key == PRESS_HOME || key == PRESS_END ? INT32_MAX
                                                        : screen->browser->page;
    for (struct row *row; steps-- && (row = outline->cursor);) {
        if (down ? !outline_children(outline, row) : row->depth == 1)
            break;
        outline->cursor = down ? row->children : row->parent;
    }
}

static void zoom_in(struct screen *screen, UNUSED int key)
{
    if (!screen->outline.cursor)
        return;
    uint32_t depth = screen->outline.cursor->depth;
    flame_of(screen)->zoom = depth;
    screen->outline.line = (int)depth - (int)MIN(depth, 2);
}

static bool zoom_out(struct screen *screen)
{
    bool zoomed = flame_of(screen)->zoom;
    flame_of(screen)->zoom = 0;
    screen->outline.line = 0;
    return zoomed;
}

static void invert(struct screen *screen, UNUSED int key)
{
    outline_restart(&screen->outline);
    screen->outline.reversed ^= true;
    flame_of(screen)->zoom = 0;
}

static void leave(struct screen *screen, UNUSED int key)
{
    screen->closing = true;
}

static void describe(struct screen *screen, struct output *subject, struct output *manner)
{
    const struct profile_screen *self = flame_of(screen);
    profile_model_describe(self->model, self->calls.table, subject, manner);
    phrase_add(manner, "flame graph, %s at the top", screen->outline.reversed ? "leaves" : "roots");
    if (self->zoom)
        phrase_add(manner, "zoomed");
    if (*screen->outline.filter)
        phrase_add(manner, "marking /%s", screen->outline.filter);
}

static void detail(struct screen *screen, struct output *text)
{
    const struct profile_screen *self = flame_of(screen);
    const struct row *row = screen->outline.cursor;
    output_percent(text, row->weight, self->whole, 0);
    phrase_add(text, "%" PRIu64 " %s", ((const struct call_row *)row->item)->amount.count,
               self->calls.table->event.is_spans ? "spans" : "samples");
    phrase_add(text, "%s", outline_name(&screen->outline, row));
    phrase_add(text, "%s", call_row_frame(&self->calls, row)->object);
}

static const struct binding bindings[] = {
    {{PRESS_ENTER, '+'}, "Enter", "Widen the box to the whole screen", zoom_in, "zoom"},
    {{'v'}, "v", "Start from the roots or from the leaves", invert, "invert"},
    {{'a'}, "a", "Annotate the function", profile_annotate, "annotate"},
    {{'b'}, "b", "Go back to the table", leave},
    {{PRESS_DOWN, PRESS_UP}, "Down Up", "Go to the widest child, or the parent", move_along},
    {{PRESS_RIGHT, PRESS_LEFT}, "Right Left", "Go along the level", move_sideways},
    {{PRESS_PAGE_DOWN, PRESS_PAGE_UP, ' '}, "PgDn PgUp Space", "Move by a page", move_along},
    {{PRESS_HOME, PRESS_END}, "Home End", "Go to the top, or down to a leaf", move_along},
    {{PRESS_TAB, PRESS_BACK_TAB}, "Tab Shift-Tab", "Switch event", profile_switch_event},
    {{0}},
};

const struct screen_kind flame_kind = {
    .source = {load, profile_screen_add_children, cell, profile_screen_unload},
    .bindings = bindings,
    .describe = describe,
    .detail = detail,
    .draw = draw,
    .zoom_out = zoom_out,
    .follows_feed = true,
    .is_list = true,
};
