/* What a profile's reader should know before trusting it: stacks that lack their root, and code
 * without names. Each warning gives its share, its cause and its remedy. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "analysis/profile/profile.h"

/* Adds to the catalog's warnings. `names` is NULL for a view that shows no function. */
void profile_warn_of_caveats(const struct profile *profile, const struct frame_table *names);

/* Says that a result is empty. `remedy` gives way to a cause that the recorder knew. */
void warn_of_emptiness(struct warnings *warnings, const char *finding, const char *remedy);
