/* What the user has zoomed into and hidden. It goes by names and process ids, so that it applies to
 * any grouping, and to each snapshot of a live view. A zeroed focus lets everything through. */
#pragma once

#include "base/output.h"
#include "base/vector.h"

/* A value of a sort key. */
struct subject {
    const char *key; /* its name in JSON, which outlives the focus */
    const char *text;
    int64_t number;
    bool numbered; /* the number identifies it, and the text only describes it */
};

struct condition {
    struct subject subject; /* owns its text */
    bool hides;
};

struct focus {
    VECTOR(struct condition) conditions;
};

/* Leaves the zoom on this key, and says whether there was one. NULL is the latest on any key. */
bool focus_zoom_out(struct focus *focus, const char *key);
void focus_add(struct focus *focus, struct subject subject, bool hides);
void focus_unhide(struct focus *focus);
void focus_deinit(struct focus *focus);

bool focus_zooms_on(const struct focus *focus, const char *key);
bool condition_accepts(const struct condition *condition, const char *text, int64_t number);
/* By the conditions on this subject's key. */
bool focus_accepts(const struct focus *focus, struct subject subject);
/* Adds phrases for the line under the title. */
void focus_describe(const struct focus *focus, struct output *line);
