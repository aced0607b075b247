/* The screens that read a profile's recording once more, in slices of time. */
#pragma once

#include "analysis/slices/slices.h"
#include "tui/screens/profile_screen.h"

struct sliced_view {
    struct browser *browser;
    const struct profile_view *origin;
    struct slices slices;
    struct frame_table frames;
};

/* Browses the profile of what `amount_of` leaves of each sample's cell. `scope` says what that is.
 */
void sliced_view_show_profile(struct sliced_view *view, const char *scope,
                              struct amount (*amount_of)(void *context,
                                                         const struct grid_cell *cell),
                              void *context);

void timeline_show(struct sliced_view *view, const char *unused);
/* `name` is that of some spans. */
void inside_calls_show(struct sliced_view *view, const char *name);

/* The keys that lead to these screens, for a profile_view. */
extern const struct binding sliced_bindings[];
