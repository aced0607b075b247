/* The sort is a three-way radix quicksort, which reads each shared frame only once. */
#include "analysis/profile/paths.h"

#define FRAMES_IN_KEY 2
#define FETCH_DISTANCE 16
#define BY_ROW_GROUP UINT32_MAX

struct item {
    uint64_t key;
    const struct frame_id *root;
    uint32_t depth, index;
};

/* Items that agree above `level`, and whose keys are of that level. */
struct part {
    struct item *items;
    uint32_t count, level;
};

/* 0 once the path has ended. */
static ALWAYS_INLINE uint64_t frame_key(const struct item *item, uint32_t level)
{
    return level < item->depth ? (uint64_t)(item->root - level)->index + 1 : 0;
}

static void take_keys(struct part part)
{
    for (uint32_t i = 0; i < part.count; i++) {
        struct item *item = &part.items[i];
        if (i + FETCH_DISTANCE < part.count)
            __builtin_prefetch(item[FETCH_DISTANCE].root - part.level);
        item->key = frame_key(item, part.level) << 32 | frame_key(item, part.level + 1);
    }
}

/* Moves the items with keys below `limit` to the start, and counts them. It has no branch to guess.
 */
static uint32_t gather_below(struct item *items, uint32_t count, uint64_t limit)
{
    uint32_t below = 0;
    while (below < count && items[below].key < limit)
        below++;
    for (uint32_t i = below; i < count; i++) {
        struct item item = items[i];
        items[i] = items[below];
        items[below] = item;
        below += item.key < limit;
    }
    return below;
}

static void sort_items(struct item *items, uint32_t count)
{
    AUTO_VECTOR VECTOR(struct part) pending = {0};
    vector_push(&pending, (struct part){items, count, BY_ROW_GROUP});
    while (pending.count) {
        struct part part = pending.items[--pending.count];
        uint64_t pivot = part.items[(hash_u64(part.count) >> 32) * part.count >> 32].key;
        uint32_t through = gather_below(part.items, part.count, pivot + 1);
        uint32_t below = gather_below(part.items, through, pivot);
        if (part.count - through > 1)
            vector_push(&pending,
                        (struct part){part.items + through, part.count - through, part.level});
        if (below > 1)
            vector_push(&pending, (struct part){part.items, below, part.level});
        bool is_first = part.level == BY_ROW_GROUP;
        if (through - below > 1 && (is_first || (uint32_t)pivot)) {
            vector_push(&pending, (struct part){part.items + below, through - below,
                                                is_first ? 0 : part.level + FRAMES_IN_KEY});
            take_keys(*vector_last(&pending));
        }
    }
}

static void sort_paths(path_list *paths)
{
    AUTO_FREE struct item *items = xreallocarray(NULL, paths->count, sizeof *items);
    for (uint32_t i = 0; i < paths->count; i++) {
        const struct path *path = &paths->items[i];
        items[i] = (struct item){path->row_group, path->frames + path->depth - 1, path->depth, i};
    }
    sort_items(items, (uint32_t)paths->count);
    path_list sorted = {0};
    vector_reserve(&sorted, paths->count);
    for (size_t i = 0; i < paths->count; i++)
        sorted.items[sorted.count++] = paths->items[items[i].index];
    vector_deinit(paths);
    *paths = sorted;
}

static uint32_t count_shared(const struct path *a, const struct path *b)
{
    uint32_t most = a->row_group == b->row_group ? MIN(a->depth, b->depth) : 0, level = 0;
    while (level < most && path_frame(a, level).index == path_frame(b, level).index)
        level++;
    return level;
}

struct path_link *paths_link(path_list *paths, bool sort)
{
    uint32_t count = (uint32_t)paths->count;
    if (sort && count > 1)
        sort_paths(paths);
    struct path_link *links = xcalloc(count + 1, sizeof *links);
    for (uint32_t i = 0; i < count; i++) {
        const struct path *path = &paths->items[i];
        if (sort && i + FETCH_DISTANCE < count)
            path_fetch(path + FETCH_DISTANCE);
        links[i].shared = sort && i ? count_shared(path - 1, path) : 0;
        links[i + 1].before = links[i].before;
        amount_add(&links[i + 1].before, path->amount);
    }
    for (uint32_t i = count; i--;) {
        links[i].skip = i + 1;
        while (links[links[i].skip].shared > links[i].shared)
            links[i].skip = links[links[i].skip].skip;
    }
    return links;
}
