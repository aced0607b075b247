/* A diff as a table, and as JSON. */
#pragma once

#include "analysis/diff/gate.h"
#include "base/json.h"

enum diff_cell {
    DIFF_OLD,
    DIFF_NEW,
    DIFF_CHANGE,
    DIFF_RATIO,
    DIFF_OLD_SHARE,
    DIFF_NEW_SHARE,
    DIFF_SHARE_CHANGE,
    DIFF_CELL_COUNT,
};

const char *diff_cell_heading(enum diff_cell cell);
/* Without padding: 1.20s, +800ms, 3.0x, new, 12.50%. A ratio within noise starts with ~. */
void diff_print_cell(struct output *output, const struct diff_table *table,
                     const struct diff_row *row, enum diff_cell cell);
/* A row's labels, parted by blanks and not yet escaped; "the total" for a total. */
void diff_print_labels(struct output *output, const struct diff_table *table,
                       const struct diff_row *row);

struct diff_style {
    bool quiet; /* no comment lines */
    bool colour;
};

void diff_print(struct output *output, const struct diff *diff, const struct diff_style *style);
/* A sentence on what the figures are sums of; nothing for one run on each side. */
void diff_print_runs(struct output *output, const struct diff *diff);
/* As members of the open object. `gate` may be NULL. */
void diff_json(struct json *json, const struct diff *diff, const struct gate *gate);
