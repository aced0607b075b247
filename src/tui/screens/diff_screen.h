/* The browser of a comparison. Under each row are its old and its new call tree. */
#pragma once

#include "analysis/diff/diff.h"
#include "tui/browser.h"

/* `diff` is what `comparison` makes of the two profiles. All of it is borrowed. */
struct diff_view {
    const struct diff *diff;
    const struct profile *old, *new;
    const struct diff_options *comparison;
};

MUST_CHECK struct error *diff_browse(const struct browser_options *options,
                                     const struct diff_view *view);
