/* A diff as a comment for a pull request, in GitHub's and GitLab's Markdown. */
#pragma once

#include "analysis/diff/gate.h"

/* `gate` may be NULL. The warnings are printed too, because few readers will see the log. */
void diff_print_markdown(struct output *output, const struct diff *diff, const struct gate *gate,
                         struct warnings *warnings);
