/* What the files of the timeline know of each other. Times are from the grid's origin. */
#pragma once

#include "analysis/slices/lanes.h"
#include "tui/sliced/sliced_view.h"

enum path_use {
    PATH_IGNORED,
    PATH_HIGHLIGHTED,
    PATH_ALONE,
};

struct timeline_screen {
    struct screen screen;
    struct sliced_view *view;
    const struct grid *grid;
    struct lanes lanes;
    struct interval range; /* of whole slices */
    uint64_t mark;
    enum path_use path;
    bool shows_spans;
};

extern const struct binding timeline_bindings[];

static inline struct timeline_screen *timeline_of(struct screen *screen)
{
    return (struct timeline_screen *)screen;
}

static inline struct interval timeline_whole(const struct timeline_screen *self)
{
    return (struct interval){0, self->grid->slices * grid_slice_width(self->grid)};
}

/* timeline_screen.c */
int timeline_lane_width(const struct timeline_screen *self);
/* What the mark points at in the cursor's lane, or NULL. */
const struct grid_cell *timeline_marked_cell(const struct timeline_screen *self);

/* timeline_words.c */
void print_moment(struct output *text, uint64_t time);
/* One line: what it is, how long it lasted, where, and who ended it. */
void describe_cell(const struct sliced_view *view, const struct grid_cell *cell,
                   struct output *text);
/* A line for each frame of its stack, and then of its waker's. */
void describe_stacks(const struct sliced_view *view, const struct grid_cell *cell,
                     struct output *text);
