#include "image/range_index.h"

#include "base/search.h"
#include "image/address_sort.h"

/* A segment tree over the ranges numbered from `first` up to `end`. Leaf i, node `leaves + i`, is
 * the stretch from borders[i] to the next border; node n is the parent of 2n and 2n + 1. Each range
 * is listed, in order of number, at the few nodes that make it up exactly. */
struct range_tree {
    uint32_t first, end;
    size_t leaves;
    uint64_t *borders;
    uint32_t *list_starts; /* for each node, into `numbers` */
    uint32_t *numbers;
};

struct border {
    uint64_t address;
    uint64_t owner; /* twice the range's place in the tree, plus 1 for its end */
};

static void tree_deinit(struct range_tree *tree)
{
    free(tree->borders);
    free(tree->list_starts);
    free(tree->numbers);
}

/* Returns the leaf of each border, by owner. */
static uint32_t *find_borders(struct range_tree *tree, const struct interval *ranges)
{
    size_t count = 2 * (size_t)(tree->end - tree->first);
    AUTO_FREE struct border *borders = xreallocarray(NULL, count, sizeof *borders);
    for (size_t i = 0; i < count; i++)
        borders[i] = (struct border){i & 1 ? ranges[i / 2].until : ranges[i / 2].from, i};
    borders = address_sort(borders, count, sizeof *borders);
    uint32_t *leaves = xcalloc(count, sizeof *leaves);
    tree->borders = xreallocarray(NULL, count, sizeof *tree->borders);
    for (size_t i = 0; i < count; i++) {
        if (!i || borders[i].address != borders[i - 1].address)
            tree->borders[tree->leaves++] = borders[i].address;
        leaves[borders[i].owner] = (uint32_t)tree->leaves - 1;
    }
    return leaves;
}

/* Counts while there is no room for the lists; then fills each from its end. */
static void list_at(struct range_tree *tree, size_t node, uint32_t number)
{
    if (tree->numbers)
        tree->numbers[--tree->list_starts[node]] = number;
    else
        tree->list_starts[node]++;
}

static void list_ranges(struct range_tree *tree, const uint32_t *leaves)
{
    for (uint32_t number = tree->end; number-- > tree->first;) {
        const uint32_t *ends = &leaves[2 * (size_t)(number - tree->first)];
        size_t low = tree->leaves + ends[0], high = tree->leaves + ends[1];
        for (; low < high; low /= 2, high /= 2) {
            if (low & 1)
                list_at(tree, low++, number);
            if (high & 1)
                list_at(tree, --high, number);
        }
    }
}

static struct range_tree tree_build(const struct range_index *index, uint32_t first, uint32_t end)
{
    struct range_tree tree = {first, end};
    AUTO_FREE uint32_t *leaves = find_borders(&tree, index->ranges.items + first);
    size_t nodes = 2 * tree.leaves;
    tree.list_starts = xcalloc(nodes + 1, sizeof *tree.list_starts);
    list_ranges(&tree, leaves);
    for (size_t node = 1; node <= nodes; node++)
        tree.list_starts[node] += tree.list_starts[node - 1];
    tree.numbers = xcalloc((size_t)tree.list_starts[nodes] + 1, sizeof *tree.numbers);
    list_ranges(&tree, leaves);
    return tree;
}

/* Each tree is over twice the size of the next, so there are few, and a range is seldom moved. */
static void take_in_new_ranges(struct range_index *index)
{
    uint32_t end = (uint32_t)index->ranges.count;
    uint32_t first = index->trees.count ? vector_last(&index->trees)->end : 0;
    if (first == end)
        return;
    while (index->trees.count && (first - vector_last(&index->trees)->first) / 2 <= end - first) {
        first = vector_last(&index->trees)->first;
        tree_deinit(vector_last(&index->trees));
        index->trees.count--;
    }
    vector_push(&index->trees, tree_build(index, first, end));
}

static void search_node(const struct range_tree *tree, size_t node, uint32_t limit,
                        struct range_neighbours *found)
{
    uint32_t start = tree->list_starts[node], end = tree->list_starts[node + 1];
    size_t low = start + COUNT_LEADING(i, end - start, tree->numbers[start + i] < limit);
    if (low > start && (found->before == NO_RANGE || tree->numbers[low - 1] > found->before))
        found->before = tree->numbers[low - 1];
    if (low < end)
        found->after = MIN(found->after, tree->numbers[low]);
}

struct range_neighbours range_index_find(struct range_index *index, uint64_t address,
                                         uint32_t limit)
{
    take_in_new_ranges(index);
    struct range_neighbours found = {NO_RANGE, NO_RANGE};
    vector_for_each (tree, &index->trees) {
        size_t rank = address_rank(tree->borders, tree->leaves, sizeof *tree->borders, address);
        for (size_t node = rank ? tree->leaves + rank - 1 : 0; node; node /= 2)
            search_node(tree, node, limit, &found);
    }
    return found;
}

void range_index_deinit(struct range_index *index)
{
    vector_for_each (tree, &index->trees)
        tree_deinit(tree);
    vector_deinit(&index->trees);
    vector_deinit(&index->ranges);
}
