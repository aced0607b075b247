/* The distinct stacks of a table. Sorted from the root down, those that share their outer frames
 * lie together, so a range of them stands for a whole subtree of calls. */
#pragma once

#include "analysis/profile/frame_table.h"

struct amount {
    uint64_t count, weight;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->count += more.count;
    sum->weight += more.weight;
}

static inline void amount_subtract(struct amount *from, struct amount part)
{
    from->count -= part.count;
    from->weight -= part.weight;
}

/* A distinct stack of frames within one group of rows. */
struct path {
    const struct frame_id *frames; /* leaf first */
    uint32_t depth;
    /* The `id` of the entry that has it as Self. Under `children`, the filter's `symbol_part` may
     * have left that out of the table. */
    uint32_t owner;
    uint32_t row_group;
    struct amount amount;
};

typedef VECTOR(struct path) path_list;

/* How a path stands to those before it in the list. */
struct path_link {
    uint32_t shared; /* outer frames that it has in common with the last, in the same group */
    uint32_t skip;   /* the next path that shares no more than this one does */
    struct amount before;
};

/* A link for each path, and one for the end. Without `sort`, no path shares anything. */
struct path_link *paths_link(path_list *paths, bool sort);

/* A level counts from the root. */
static inline struct frame_id path_frame(const struct path *path, uint32_t level)
{
    return path->frames[path->depth - 1 - level];
}

static inline void path_fetch(const struct path *path)
{
    for (size_t at = 0; at < path->depth; at += 64 / sizeof *path->frames)
        __builtin_prefetch(path->frames + at);
    __builtin_prefetch(path->frames + path->depth - 1);
}

/* The first path after `first` that differs from it at this level or an outer one; at most `end`.
 */
static inline uint32_t paths_end_of_branch(const struct path_link *links, uint32_t first,
                                           uint32_t end, uint32_t level)
{
    uint32_t at = first + 1;
    while (at < end && links[at].shared > level)
        at = links[at].skip;
    return MIN(at, end);
}

static inline struct amount paths_sum(const struct path_link *links, uint32_t first, uint32_t end)
{
    struct amount sum = links[end].before;
    amount_subtract(&sum, links[first].before);
    return sum;
}
