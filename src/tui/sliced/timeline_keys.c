/* The keys of the timeline. A mark in the cursor's lane takes the place of a pointer. */
#include "tui/sliced/timeline_parts.h"

/* Puts the mark in the middle of a range of about this length. */
static void show_around_mark(struct timeline_screen *self, uint64_t length)
{
    uint64_t width = grid_slice_width(self->grid);
    uint64_t slices = MIN(MAX(length / width, 1), self->grid->slices), middle = self->mark / width;
    uint64_t first = MIN(middle - MIN(middle, slices / 2), self->grid->slices - slices);
    outline_unload(&self->screen.outline);
    self->range = (struct interval){first * width, (first + slices) * width};
}

static void set_mark(struct timeline_screen *self, uint64_t time)
{
    self->mark = MIN(time, timeline_whole(self).until - 1);
    if (!interval_holds(self->range, self->mark))
        show_around_mark(self, self->range.until - self->range.from);
}

static void move_mark(struct screen *screen, int key)
{
    struct timeline_screen *self = timeline_of(screen);
    uint64_t step = (self->range.until - self->range.from) / (uint64_t)timeline_lane_width(self);
    set_mark(self, key == PRESS_RIGHT ? self->mark + step : self->mark - MIN(step, self->mark));
}

static void zoom(struct screen *screen, int key)
{
    struct timeline_screen *self = timeline_of(screen);
    uint64_t length = self->range.until - self->range.from;
    show_around_mark(self, key == 'z' ? length / 2 : length * 2);
}

/* How well a wait suits a key; 0 if it does not. */
static uint64_t rank_wait(const struct timeline_screen *self, const struct grid_cell *cell, int key)
{
    struct interval time = grid_cell_time(self->grid, cell);
    if (key == 'l')
        return grid_cell_amount(self->grid, cell, self->range, false).weight;
    if (key == ']')
        return time.from > self->mark ? UINT64_MAX - time.from : 0;
    return time.until <= self->mark ? time.until : 0;
}

static void find_wait(struct screen *screen, int key)
{
    struct timeline_screen *self = timeline_of(screen);
    if (!screen->outline.cursor)
        return;
    const struct thread_lane *lane = screen->outline.cursor->item;
    struct interval found = {0};
    uint64_t best = 0;
    vector_for_each (cell, &lane->layers[self->shows_spans ? LAYER_SPANS : LAYER_WAITS]) {
        uint64_t rank = rank_wait(self, *cell, key);
        if (rank > best && (self->shows_spans || (*cell)->key.state == CELL_BLOCKED)) {
            best = rank;
            found = grid_cell_time(self->grid, *cell);
        }
    }
    if (key == 'l')
        interval_narrow(&found, self->range);
    if (best)
        set_mark(self, found.from + (found.until - found.from) / 2);
    else
        browser_say(screen->browser, "This thread has no such %s",
                    self->shows_spans ? "span" : "wait");
}

static void show_stacks(struct screen *screen, UNUSED int key)
{
    const struct grid_cell *cell = timeline_marked_cell(timeline_of(screen));
    if (!cell) {
        browser_say(screen->browser, "Nothing is under the mark; l goes to the longest wait");
        return;
    }
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    describe_stacks(timeline_of(screen)->view, cell, &text);
    browser_show_text(screen->browser, "Stacks, innermost first", output_as_string(&text));
}

static bool select_lane(struct outline *outline, const struct thread_lane *lane)
{
    outline_load(outline);
    for (struct row *row = &outline->root; (row = outline_next(outline, row));) {
        if (row->item == lane) {
            outline->cursor = row;
            return true;
        }
    }
    return false;
}

static void go_to_waker(struct screen *screen, UNUSED int key)
{
    struct timeline_screen *self = timeline_of(screen);
    struct outline *outline = &screen->outline;
    const struct grid_cell *wait = timeline_marked_cell(self);
    const struct thread_lane *waker =
        wait ? lanes_find_waker(&self->lanes, self->view->slices.recording->catalog, wait) : NULL;
    if (!waker) {
        browser_say(screen->browser, "No recorded thread ended a wait here; l and [ go to waits");
        return;
    }
    set_mark(self, grid_cell_time(self->grid, wait).until - 1);
    if (select_lane(outline, waker))
        return;
    outline_unload(outline);
    outline_fold(outline, &outline->root, true, true);
    *outline->filter = '\0';
    self->range = timeline_whole(self);
    self->path = MIN(self->path, PATH_HIGHLIGHTED);
    select_lane(outline, waker);
}

static void use_critical_path(struct screen *screen, UNUSED int key)
{
    struct timeline_screen *self = timeline_of(screen);
    if (!self->view->slices.has_critical_path) {
        browser_say(screen->browser, "There is no critical path; record with --wall as root");
        return;
    }
    outline_unload(&screen->outline);
    self->path = self->path == PATH_ALONE ? PATH_IGNORED : self->path + 1;
}

static void switch_layer(struct screen *screen, UNUSED int key)
{
    struct timeline_screen *self = timeline_of(screen);
    if (!self->lanes.has_states || !self->lanes.has_spans) {
        browser_say(screen->browser, "This recording has only %s",
                    self->shows_spans ? "spans" : "states");
        return;
    }
    outline_unload(&screen->outline);
    self->shows_spans ^= true;
}

struct part {
    const struct timeline_screen *timeline;
    const struct thread_lane *lane; /* NULL for all */
};

static struct amount amount_in_part(void *context, const struct grid_cell *cell)
{
    const struct part *part = context;
    const struct timeline_screen *self = part->timeline;
    const struct thread *thread =
        catalog_thread(self->view->slices.recording->catalog, (struct thread_id){cell->key.thread});
    if (part->lane && thread->tid != part->lane->thread->tid)
        return (struct amount){0};
    return grid_cell_amount(self->grid, cell, self->range, self->path == PATH_ALONE);
}

static void show_profile(struct screen *screen, int key)
{
    struct timeline_screen *self = timeline_of(screen);
    struct part part = {self,
                        key == 't' && screen->outline.cursor ? screen->outline.cursor->item : NULL};
    AUTO_OUTPUT struct output scope = OUTPUT_MEMORY;
    if (part.lane)
        output_printf(&scope, "of %s %d ", part.lane->name, part.lane->thread->tid);
    output_string(&scope, self->path == PATH_ALONE ? "on the critical path from " : "from ");
    print_moment(&scope, self->range.from);
    output_string(&scope, " to ");
    print_moment(&scope, self->range.until);
    sliced_view_show_profile(self->view, output_as_string(&scope), amount_in_part, &part);
}

const struct binding timeline_bindings[] = {
    {{PRESS_RIGHT, PRESS_LEFT}, "Right Left", "Move the mark along the lane", move_mark},
    {{'l'}, "l", "Move the mark to the longest wait or span", find_wait, "longest"},
    {{']', '['}, "] [", "Move the mark to the next or the previous one", find_wait},
    {{'v'}, "v", "Show its stack, and its waker's", show_stacks, "stacks"},
    {{'W'}, "W", "Go to its waker", go_to_waker, "waker"},
    {{'z', 'Z'}, "z Z", "Zoom in on the mark, or out", zoom, "zoom"},
    {{'p'}, "p", "Highlight the critical path, keep only that, or stop", use_critical_path, "path"},
    {{'a'}, "a", "Show the profile of all threads in this range", show_profile, "profile"},
    {{'t'}, "t", "Show the profile of this thread in this range", show_profile},
    {{PRESS_TAB, PRESS_BACK_TAB}, "Tab", "Draw states or spans", switch_layer},
    {{0}},
};
