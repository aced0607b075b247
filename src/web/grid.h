/* Amounts by what they are of and by slice of time. The slices widen as the recording goes on, so
 * its length need not be known. Sums stay exact: only the moment within a slice is given up. One
 * writer. */
#pragma once

#include "analysis/profile/profile.h"

/* Slices are this long times a power of two, which passes through 1 ms. */
#define NARROWEST_SLICE_NS 15625
#define MOST_SLICES 4096

enum cell_kind {
    CELL_SAMPLES,
    CELL_SPANS,
    CELL_ACTIVITY,
};

struct cell_key {
    uint32_t kind;
    /* The event of samples, the histogram bucket of spans, or an enum activity. */
    uint32_t detail;
    uint32_t thread, stack;
    struct name_id name, category; /* of spans */
    uint64_t slice;
};

struct grid_cell {
    struct cell_key key;
    uint64_t count, weight;
    uint64_t errors, least, most; /* of spans */
};

/* A zeroed one is empty. Set `origin` before adding; what is earlier goes in the first slice. */
struct grid {
    uint64_t origin;
    unsigned doublings;
    uint64_t slices;
    uint64_t length; /* from the origin to the last moment */
    bool crowded;    /* the slices were widened because of the number of cells */
    TABLE(struct grid_cell) cells;
};

static inline uint64_t grid_slice_width(const struct grid *grid)
{
    return (uint64_t)NARROWEST_SLICE_NS << grid->doublings;
}

/* Adds one sample or span. The key's slice is ignored. */
void grid_add(struct grid *grid, struct cell_key key, uint64_t time, uint64_t weight, bool failed);
/* The same for a sample that stands for `count`. */
void grid_add_many(struct grid *grid, struct cell_key key, uint64_t time, uint64_t count,
                   uint64_t weight);
/* Gives each slice the nanoseconds that it shares with `time`. */
void grid_spread(struct grid *grid, struct cell_key key, struct interval time);
/* Lets `rekey` change each key, and merges the cells that become the same. */
void grid_rekey(struct grid *grid, void (*rekey)(void *context, struct cell_key *key),
                void *context);
/* Widens the slices until there are at most `most_cells`, or few slices are left. */
void grid_fit(struct grid *grid, size_t most_cells);
void grid_deinit(struct grid *grid);
