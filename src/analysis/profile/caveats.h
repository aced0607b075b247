/* What a profile's reader should know before trusting it: stacks that lack their root, and code
 * without names. Each warning gives its share, its cause and its remedy. */
#pragma once

#include "analysis/profile/profile.h"

/* Adds to the catalog's warnings. `names_matter` is false for a view that shows no function. */
void profile_warn_of_caveats(const struct profile *profile, bool names_matter);
