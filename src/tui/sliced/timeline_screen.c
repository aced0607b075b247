/* The threads as a tree of processes, each with its lane. */
#include "tui/figures.h"
#include "tui/sliced/timeline_parts.h"

/* Searching the tree recurses. */
#define DEEPEST_SEARCH 256

/* The first ones are the states of cells. */
enum {
    COLUMN_OF_SPANS = CELL_LOST + 1,
    COLUMN_OF_TID,
    COLUMN_OF_NAME,
    COLUMN_OF_LANE,
    FIGURE_COLUMNS = COLUMN_OF_TID,
};

static const struct {
    const char *title;
    enum glyph glyph;
    enum style style;
    int expendable;
} figures[FIGURE_COLUMNS] = {
    [CELL_RUNNING] = {"Running ms", GLYPH_RUNNING, STYLE_WARM, 1},
    [CELL_RUNNABLE] = {"Runnable ms", GLYPH_RUNNABLE, STYLE_WARNING, 4},
    [CELL_BLOCKED] = {"Off-CPU ms", GLYPH_RULE, STYLE_PLAIN, 1},
    [CELL_LOST] = {"Lost ms", GLYPH_LOST, STYLE_HOT, 3},
    [COLUMN_OF_SPANS] = {"Spans ms", GLYPH_SPAN, STYLE_KEY, 2},
};

static int figure_of(const struct grid_cell *cell)
{
    return cell_has_name(&cell->key)         ? COLUMN_OF_SPANS
           : cell->key.state == CELL_SAMPLED ? CELL_RUNNING
                                             : cell->key.state;
}

static enum lane_layer layer_of(int figure)
{
    return figure == COLUMN_OF_SPANS ? LAYER_SPANS
           : figure == CELL_RUNNING  ? LAYER_RUNNING
                                     : LAYER_WAITS;
}

static uint64_t sum_of(const struct timeline_screen *self, const struct thread_lane *lane,
                       int figure)
{
    bool critical = self->path == PATH_ALONE && figure != COLUMN_OF_SPANS;
    uint64_t sum = 0;
    vector_for_each (cell, &lane->layers[layer_of(figure)]) {
        if (figure_of(*cell) == figure)
            sum += grid_cell_amount(self->grid, *cell, self->range, critical).weight;
    }
    return sum;
}

static bool is_listed(const struct timeline_screen *self, const struct thread_lane *lane)
{
    for (int figure = 0; figure < FIGURE_COLUMNS; figure++) {
        if ((figure == COLUMN_OF_SPANS) == self->shows_spans && sum_of(self, lane, figure))
            return true;
    }
    return false;
}

static bool has_figure(const struct timeline_screen *self, int figure)
{
    vector_for_each (lane, &self->lanes.all) {
        if (sum_of(self, lane, figure))
            return true;
    }
    return false;
}

static void load(struct outline *outline)
{
    const struct timeline_screen *self = (struct timeline_screen *)outline;
    outline_add_column(outline, (struct column){COLUMN_OF_NAME, "Thread", COLUMN_TREE});
    outline_add_column(outline, (struct column){COLUMN_OF_TID, "TID", .expendable = 5});
    for (int figure = 0; figure < FIGURE_COLUMNS; figure++) {
        if ((figure == COLUMN_OF_SPANS) == self->shows_spans && has_figure(self, figure))
            outline_add_column(outline, (struct column){figure, figures[figure].title,
                                                        .expendable = figures[figure].expendable});
    }
    outline_add_column(outline, (struct column){COLUMN_OF_LANE, "Timeline", COLUMN_PICTURE});
}

/* The children of a thread that is not listed take its place. */
static void list_lanes(const struct timeline_screen *self, const lane_list *lanes,
                       lane_list *listed)
{
    AUTO_VECTOR lane_list pending = {0};
    for (size_t i = lanes->count; i--;)
        vector_push(&pending, lanes->items[i]);
    while (pending.count) {
        struct thread_lane *lane = pending.items[--pending.count];
        if (is_listed(self, lane)) {
            vector_push(listed, lane);
            continue;
        }
        for (size_t i = lane->children.count; i--;)
            vector_push(&pending, lane->children.items[i]);
    }
}

static void children(struct outline *outline, struct row *parent, row_list *rows)
{
    const struct timeline_screen *self = (struct timeline_screen *)outline;
    const struct thread_lane *above = parent->item;
    AUTO_VECTOR lane_list listed = {0}, below = {0};
    list_lanes(self, above ? &above->children : &self->lanes.roots, &listed);
    vector_for_each (lane, &listed) {
        below.count = 0;
        list_lanes(self, &(*lane)->children, &below);
        vector_push(rows, (struct row){.identity = (*lane)->key,
                                       .item = *lane,
                                       .expandable = below.count,
                                       .starts_open = true});
    }
}

int timeline_lane_width(const struct timeline_screen *self)
{
    /* Keys that wait are served before the columns are laid out. */
    return vector_last(&self->screen.outline.columns)->width
               ?: MAX(terminal_width() * PICTURE_PERCENT / 100, 1);
}

/* What one character of a lane stands for. */
struct spot {
    double time[FIGURE_COLUMNS];
    bool is_critical;
    bool begins; /* a wait or a span that goes on beyond it */
};

static double place_of(const struct timeline_screen *self, uint64_t time)
{
    double length = (double)(self->range.until - self->range.from);
    return ((double)time - (double)self->range.from) * timeline_lane_width(self) / length;
}

static void add_layer(const struct timeline_screen *self, const struct thread_lane *lane,
                      enum lane_layer layer, struct spot *spots)
{
    int width = timeline_lane_width(self);
    vector_for_each (each, &lane->layers[layer]) {
        struct interval time = grid_cell_time(self->grid, *each);
        double from = place_of(self, time.from), until = place_of(self, time.until);
        if (until <= 0 || from >= width)
            continue;
        double density = (double)(*each)->weight / (double)(time.until - time.from);
        for (int x = (int)MAX(from, 0); x < MIN(until, width); x++) {
            if (layer == LAYER_CRITICAL)
                spots[x].is_critical = true;
            else
                spots[x].time[figure_of(*each)] += density * (MIN(until, x + 1) - MAX(from, x));
        }
        bool has_edge = layer == LAYER_SPANS || (*each)->key.state == CELL_BLOCKED;
        if (has_edge && (*each)->time.until && from >= 0 && until - from >= 2)
            spots[(int)from].begins = true;
    }
}

static void draw_spot(const struct timeline_screen *self, const struct spot *spot, bool is_marked,
                      struct cell *cell)
{
    int most = 0;
    for (int figure = 0; figure < FIGURE_COLUMNS; figure++)
        most = spot->time[figure] > spot->time[most] ? figure : most;
    bool is_aside = self->path != PATH_IGNORED && !spot->is_critical;
    enum glyph glyph = is_aside       ? GLYPH_ASIDE
                       : spot->begins ? GLYPH_BEGINNING
                                      : figures[most].glyph;
    bool is_blank = !spot->time[most] || (is_aside && self->path == PATH_ALONE);
    output_string(&cell->text, is_blank ? " " : terminal_glyph(glyph));
    vector_push(&cell->styles, is_marked  ? STYLE_MARK
                               : is_aside ? STYLE_FAINT
                                          : figures[most].style);
}

static void draw_lane(const struct timeline_screen *self, const struct row *row, struct cell *cell)
{
    int width = timeline_lane_width(self);
    AUTO_FREE struct spot *spots = xcalloc((size_t)width, sizeof *spots);
    add_layer(self, row->item, LAYER_CRITICAL, spots);
    add_layer(self, row->item, self->shows_spans ? LAYER_SPANS : LAYER_WAITS, spots);
    if (!self->shows_spans)
        add_layer(self, row->item, LAYER_ON_CPU, spots);
    int mark = row == self->screen.outline.cursor ? (int)place_of(self, self->mark) : -1;
    for (int x = 0; x < width; x++)
        draw_spot(self, &spots[x], x == mark, cell);
}

static void cell(struct outline *outline, const struct row *row, int column, struct cell *cell)
{
    const struct timeline_screen *self = (struct timeline_screen *)outline;
    const struct thread_lane *lane = row->item;
    if (column == COLUMN_OF_LANE) {
        draw_lane(self, row, cell);
    } else if (column == COLUMN_OF_NAME) {
        const char *words = lane->command ? strchr(lane->command, ' ') : NULL;
        output_printf(&cell->text, "%s%s", lane->name, words ?: "");
    } else if (column == COLUMN_OF_TID) {
        cell_count(cell, lane->key);
    } else {
        cell_milliseconds(cell, (double)sum_of(self, lane, column));
        cell->style = cell->order ? STYLE_PLAIN : STYLE_FAINT;
    }
}

/* Of those that last over the mark the innermost, and else the heaviest of its slice. */
static bool is_nearer(const struct grid_cell *cell, const struct grid_cell *best)
{
    if (!best || !cell->time.until != !best->time.until)
        return !best || cell->time.until;
    return cell->time.until ? cell->weight < best->weight : cell->weight > best->weight;
}

const struct grid_cell *timeline_marked_cell(const struct timeline_screen *self)
{
    const struct row *row = self->screen.outline.cursor;
    const struct grid_cell *best = NULL;
    for (enum lane_layer layer = 0; row && layer < LAYER_CRITICAL; layer++) {
        if ((layer == LAYER_SPANS) != self->shows_spans || (layer == LAYER_ON_CPU && best))
            continue;
        vector_for_each (cell, &((const struct thread_lane *)row->item)->layers[layer]) {
            if (interval_holds(grid_cell_time(self->grid, *cell), self->mark) &&
                is_nearer(*cell, best))
                best = *cell;
        }
    }
    return best;
}

static void describe(struct screen *screen, struct output *subject, struct output *manner)
{
    const struct timeline_screen *self = timeline_of(screen);
    output_string(subject, "timeline from ");
    print_moment(subject, self->range.from);
    output_string(subject, " to ");
    print_moment(subject, self->range.until);
    vector_for_each (column, &screen->outline.columns) {
        if (column->id < FIGURE_COLUMNS)
            phrase_add(manner, "%s %.*s", terminal_glyph(figures[column->id].glyph),
                       (int)strcspn(column->heading, " "), column->heading);
    }
    if (self->path == PATH_HIGHLIGHTED)
        phrase_add(manner, "%s off the critical path", terminal_glyph(GLYPH_ASIDE));
    if (self->path == PATH_ALONE)
        phrase_add(manner, "only the critical path");
}

static void detail(struct screen *screen, struct output *text)
{
    const struct timeline_screen *self = timeline_of(screen);
    const struct grid_cell *marked = timeline_marked_cell(self);
    output_string(text, "At ");
    print_moment(text, self->mark);
    output_string(text, marked ? ": " : ": nothing");
    if (marked)
        describe_cell(self->view, marked, text);
}

static bool zoom_out(struct screen *screen)
{
    struct timeline_screen *self = timeline_of(screen);
    bool is_zoomed = self->range.until - self->range.from < timeline_whole(self).until;
    outline_unload(&screen->outline);
    self->range = timeline_whole(self);
    return is_zoomed;
}

static const struct screen_kind timeline_kind = {
    .source = {load, children, cell, .filtered_depth = DEEPEST_SEARCH},
    .bindings = timeline_bindings,
    .describe = describe,
    .detail = detail,
    .zoom_out = zoom_out,
};

void timeline_show(struct sliced_view *view, UNUSED const char *unused)
{
    struct timeline_screen self = {
        .screen.outline.sort_column = UNSORTED, .view = view, .grid = &view->slices.grid};
    lanes_init(&self.lanes, &view->slices);
    self.range = timeline_whole(&self);
    self.mark = self.range.until / 2;
    self.shows_spans = !self.lanes.has_states;
    if (self.lanes.all.count)
        browser_run(view->browser, &self.screen, &timeline_kind);
    else
        browser_say(view->browser, "This recording has no states or spans; record with --wall -g");
    lanes_deinit(&self.lanes);
}
