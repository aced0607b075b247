/* What a user types to choose functions: an extended regular expression, which may match any part
 * of a name. A name that is typed whole matches too, whatever signs it holds, and a word in square
 * brackets, such as [off-cpu], is only that. */
#pragma once

#include <regex.h>

#include "base/error.h"

struct name_pattern {
    const char *text; /* borrowed */
    bool is_expression;
    regex_t expression;
};

/* Fails, as wrong usage, if the text is no pattern. */
MUST_CHECK struct error *name_pattern_check(const char *text);

void name_pattern_init(struct name_pattern *pattern, const char *text);
void name_pattern_deinit(struct name_pattern *pattern);
bool name_pattern_matches(const struct name_pattern *pattern, const char *name);
