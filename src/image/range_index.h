/* Numbered address ranges that may overlap in any way, and that keep arriving between searches.
 * Adding n of them takes O(n log² n) at worst. A zeroed index is empty. One thread at a time. */
#pragma once

#include "base/vector.h"

#define NO_RANGE UINT32_MAX

struct range_index {
    VECTOR(struct interval) ranges; /* push to add one; its number is its position */
    VECTOR(struct range_tree) trees;
};

struct range_neighbours {
    uint32_t before; /* the highest number below the limit, or NO_RANGE */
    uint32_t after;  /* the lowest number from the limit on, or NO_RANGE */
};

/* Among the ranges that hold `address`, those whose numbers are nearest to `limit`. */
struct range_neighbours range_index_find(struct range_index *index, uint64_t address,
                                         uint32_t limit);
void range_index_deinit(struct range_index *index);
