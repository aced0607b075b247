/* The verdict of diff --fail-above. */
#pragma once

#include "analysis/diff/diff.h"

struct excess {
    const struct diff_table *table;
    const struct diff_row *row;
};

struct gate {
    double percent;
    string_list failures; /* runs that failed or are incomplete */
    bool is_damaged;
    VECTOR(struct excess) excesses;
};

/* Borrows the diff, and warns of what the verdict cannot vouch for. */
void gate_judge(struct gate *gate, const struct diff *diff, const struct diff_options *options,
                double percent, struct warnings *warnings);
void gate_deinit(struct gate *gate);

static inline bool gate_passes(const struct gate *gate)
{
    return !gate->failures.count && !gate->is_damaged && !gate->excesses.count;
}
