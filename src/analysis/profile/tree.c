/* A branch is a range of strands, one for each path under it. Expanding sorts the range by each
 * strand's next frame, so the children are ranges too, and the tree needs no other memory. */
#include "analysis/profile/tree.h"

#define ENDED UINT32_MAX
#define FETCH_DISTANCE 24

struct strand {
    const struct frame_id *start;
    struct amount amount;
    uint32_t length;
    uint32_t next;
};

static struct strand strand_between(const struct path *path, enum tree_order order,
                                    uint32_t innermost, uint32_t outermost)
{
    if (order == TREE_CALLER)
        return (struct strand){path->frames + outermost, path->amount, outermost + 1};
    return (struct strand){path->frames + innermost, path->amount, path->depth - innermost};
}

void tree_init(struct tree *tree, const struct profile_table *table, const struct entry *entry,
               struct tree_options options)
{
    size_t count = entry ? entry->passage_count : table->paths.count;
    *tree = (struct tree){
        .root = {.amount = entry ? entry->total : table->shown, .size = (uint32_t)count},
        .frames = table->frames,
        .options = options,
        .strands = xreallocarray(NULL, count, sizeof(struct strand)),
    };
    for (size_t i = 0; i < count; i++) {
        struct passage passage = entry ? entry->passages[i] : (struct passage){(uint32_t)i};
        const struct path *path = &table->paths.items[passage.path];
        bool whole = !entry || (path->owner == entry->id && !options.self_starts_at_entry);
        tree->strands[i] =
            whole ? strand_between(path, options.order, 0, path->depth - 1)
                  : strand_between(path, options.order, passage.innermost, passage.outermost);
    }
}

void tree_deinit(struct tree *tree)
{
    free(TAKE(tree->strands));
    arena_deinit(&tree->arena);
}

static void amount_subtract(struct amount *from, struct amount part)
{
    from->count -= part.count;
    from->weight -= part.weight;
}

static void exchange(struct strand *a, struct strand *b)
{
    struct strand held = *a;
    *a = *b;
    *b = held;
}

/* Brings equal `next` values together. Most strands usually share one, and are not moved. */
static void group_strands(struct strand *strands, size_t count)
{
    while (count > 1) {
        uint32_t pivot = strands[hash_u64(count) % count].next;
        size_t equal = 0;
        for (size_t end = count; equal < end;) {
            if (strands[equal].next == pivot)
                equal++;
            else if (strands[--end].next == pivot)
                exchange(&strands[equal++], &strands[end]);
        }
        strands += equal;
        count -= equal;
        size_t lower = 0;
        for (size_t i = 0; i < count; i++) {
            if (strands[i].next < pivot)
                exchange(&strands[lower++], &strands[i]);
        }
        /* Recursing into the smaller side bounds the depth. */
        bool lower_is_smaller = lower < count - lower;
        group_strands(lower_is_smaller ? strands : strands + lower, MIN(lower, count - lower));
        strands += lower_is_smaller ? lower : 0;
        count = MAX(lower, count - lower);
    }
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch *a = left, *b = right;
    if (a->amount.weight != b->amount.weight)
        return COMPARE(b->amount.weight, a->amount.weight);
    return COMPARE(a->frame.index, b->frame.index);
}

/* `depth` is at most the strand's length, where the result is just outside it. */
static ALWAYS_INLINE const struct frame_id *frame_at(const struct tree *tree,
                                                     const struct strand *strand, uint32_t depth)
{
    return tree->options.order == TREE_CALLER ? strand->start - depth : strand->start + depth;
}

static ALWAYS_INLINE uint32_t next_frame(const struct tree *tree, const struct strand *strand,
                                         uint32_t depth)
{
    if (depth >= strand->length)
        return ENDED;
    uint32_t next = frame_at(tree, strand, depth)->index;
    bool merge_lines = tree->frames->has_lines && !tree->options.by_line;
    return merge_lines ? tree->frames->frames.items[next].function.index : next;
}

/* Most strands usually go on to one frame, and are looked at only here. Moves those that do not go
 * on to `usual` to the end, and gives their start. */
static uint32_t set_others_aside(struct tree tree, struct strand *strands, uint32_t count,
                                 uint32_t depth, uint32_t usual)
{
    uint32_t others = count;
    for (uint32_t i = count; i--;) {
        if (i >= FETCH_DISTANCE)
            __builtin_prefetch(frame_at(&tree, &strands[i - FETCH_DISTANCE], depth));
        uint32_t next = next_frame(&tree, &strands[i], depth);
        if (next != usual) {
            exchange(&strands[i], &strands[--others]);
            strands[others].next = next;
        }
    }
    return others;
}

static void add_child(struct branch *branch, uint32_t frame, struct amount amount, uint32_t start,
                      uint32_t end)
{
    if (frame == ENDED)
        branch->ended = amount;
    else
        branch->children[branch->child_count++] = (struct branch){{frame},
                                                                  amount,
                                                                  .depth = branch->depth + 1,
                                                                  .first = branch->first + start,
                                                                  .size = end - start};
}

void tree_expand(struct tree *tree, struct branch *branch)
{
    if (branch->expanded || !branch->size)
        return;
    branch->expanded = true;
    struct strand *strands = tree->strands + branch->first;
    uint32_t usual = next_frame(tree, &strands[branch->size / 2], branch->depth);
    uint32_t others = set_others_aside(*tree, strands, branch->size, branch->depth, usual);
    group_strands(strands + others, branch->size - others);
    size_t groups = 1;
    for (size_t i = others; i < branch->size; i++)
        groups += i == others || strands[i].next != strands[i - 1].next;
    branch->children = arena_allocate(&tree->arena, groups * sizeof *branch->children);
    struct amount rest = branch->amount;
    for (uint32_t start = others, end = others; start < branch->size; start = end) {
        struct amount amount = {0};
        for (; end < branch->size && strands[end].next == strands[start].next; end++)
            amount_add(&amount, strands[end].amount);
        add_child(branch, strands[start].next, amount, start, end);
        amount_subtract(&rest, amount);
    }
    add_child(branch, usual, rest, 0, others);
    if (branch->child_count > 1)
        qsort(branch->children, branch->child_count, sizeof *branch->children, compare_branches);
}

static int compare_chains(const void *left, const void *right)
{
    const struct tree_chain *a = left, *b = right;
    if (a->amount.weight != b->amount.weight)
        return COMPARE(b->amount.weight, a->amount.weight);
    for (size_t i = 0; i < MIN(a->depth, b->depth); i++) {
        if (a->frames[i].index != b->frames[i].index)
            return COMPARE(a->frames[i].index, b->frames[i].index);
    }
    return COMPARE(a->depth, b->depth);
}

struct amount tree_list_chains(struct tree *tree, uint64_t least, size_t most,
                               tree_chain_list *chains)
{
    AUTO_VECTOR VECTOR(struct branch *) pending = {0};
    AUTO_VECTOR VECTOR(struct frame_id) trail = {0};
    vector_push(&pending, &tree->root);
    while (pending.count) {
        struct branch *branch = pending.items[--pending.count];
        trail.count = branch->depth ? branch->depth - 1 : 0;
        if (branch->depth)
            vector_push(&trail, branch->frame);
        tree_expand(tree, branch);
        if (branch->ended.count && branch->ended.weight >= least)
            vector_push(chains, (struct tree_chain){branch->ended,
                                                    arena_copy(&tree->arena, trail.items,
                                                               trail.count * sizeof *trail.items),
                                                    trail.count});
        for (size_t i = 0; i < branch->child_count && branch->children[i].amount.weight >= least;
             i++)
            vector_push(&pending, &branch->children[i]);
    }
    vector_sort(chains, compare_chains);
    chains->count = most ? MIN(most, chains->count) : chains->count;
    struct amount rest = tree->root.amount;
    vector_for_each (chain, chains)
        amount_subtract(&rest, chain->amount);
    return rest;
}
