/* A strand is some neighbouring paths that agree so far, and a branch is a range of strands.
 * Expanding splits the strands where their paths part, and groups them by their next frames. */
#include "analysis/profile/tree.h"

#define ENDED UINT32_MAX
#define FETCH_DISTANCE 24

struct strand {
    const struct frame_id *start; /* the first path's frame at the top of the tree */
    struct amount amount;
    uint32_t first, end; /* paths; only one unless callers come first */
    uint16_t level;      /* of `start` */
    uint16_t length;     /* from there to the first path's end */
    uint32_t next;
};

static struct strand make_strand(const struct tree *tree, uint32_t first, uint32_t end,
                                 uint32_t level)
{
    const struct path *path = &tree->table->paths.items[first];
    return (struct strand){
        .start = path->frames + path->depth - 1 - level,
        .amount = end == first + 1 ? path->amount : paths_sum(tree->table->links, first, end),
        .first = first,
        .end = end,
        .level = (uint16_t)level,
        .length = (uint16_t)(tree->options.order == TREE_CALLER ? path->depth - level : level + 1)};
}

static void add_passage(struct tree *tree, struct passage passage, bool is_whole)
{
    const struct profile_table *table = tree->table;
    uint32_t *count = &tree->root.size;
    if (tree->options.order == TREE_CALLEE) {
        for (uint32_t path = passage.first; path < passage.end; path++)
            tree->strands[(*count)++] =
                make_strand(tree, path, path + 1,
                            is_whole ? table->paths.items[path].depth - 1 : passage.innermost);
        return;
    }
    uint32_t level = is_whole ? 0 : passage.outermost;
    /* Recursion cuts a passage into pieces, which differ only further in. */
    struct strand *last = *count ? &tree->strands[*count - 1] : NULL;
    if (last && last->end == passage.first && last->level == level) {
        last->end = passage.end;
        amount_add(&last->amount, paths_sum(table->links, passage.first, passage.end));
    } else {
        tree->strands[(*count)++] = make_strand(tree, passage.first, passage.end, level);
    }
}

void tree_init(struct tree *tree, const struct profile_table *table, const struct entry *entry,
               struct tree_options options)
{
    const struct passage all = {.end = (uint32_t)table->paths.count};
    const struct passage *passages = entry ? entry->passages : &all;
    size_t count = entry ? entry->passage_count : all.end > 0, paths = 0;
    for (size_t i = 0; i < count; i++)
        paths += passages[i].end - passages[i].first;
    *tree = (struct tree){
        .root = {.amount = entry ? entry->total : table->shown, .room_end = (uint32_t)paths},
        .table = table,
        .options = options,
        .strands = xreallocarray(NULL, paths, sizeof(struct strand)),
    };
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(&table->paths.items[passages[MIN(i + FETCH_DISTANCE, count - 1)].first]);
        add_passage(tree, passages[i],
                    !entry || (table->paths.items[passages[i].first].owner == entry->id &&
                               !options.self_starts_at_entry));
    }
}

void tree_deinit(struct tree *tree)
{
    free(TAKE(tree->strands));
    vector_deinit(&tree->aside);
    arena_deinit(&tree->arena);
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
    bool merge_lines = tree->table->frames->has_lines && !tree->options.by_line;
    return merge_lines ? tree->table->frames->frames.items[next].function.index : next;
}

/* Leaves the strand only the paths that have its first one's frame at this depth. */
static void split_strand(struct tree *tree, struct strand *strand, uint32_t depth)
{
    const struct path_link *links = tree->table->links;
    uint32_t level = strand->level + depth, end = strand->end;
    strand->end = paths_end_of_branch(links, strand->first, end, level);
    for (uint32_t first = strand->end; first < end; first = vector_last(&tree->aside)->end) {
        struct strand part =
            make_strand(tree, first, paths_end_of_branch(links, first, end, level), strand->level);
        __builtin_prefetch(frame_at(tree, &part, depth));
        amount_subtract(&strand->amount, part.amount);
        vector_push(&tree->aside, part);
    }
}

/* Most strands usually go on to one frame, and are looked at only here. Keeps those that go on to
 * `usual` at the start, and counts them. The others are set aside. */
static uint32_t set_others_aside(struct tree *tree, struct strand *strands, uint32_t count,
                                 uint32_t depth, uint32_t usual)
{
    tree->aside.count = 0;
    uint32_t kept = count;
    for (uint32_t i = count; i--;) {
        if (i >= FETCH_DISTANCE)
            __builtin_prefetch(frame_at(tree, &strands[i - FETCH_DISTANCE], depth));
        if (strands[i].end - strands[i].first > 1)
            split_strand(tree, &strands[i], depth);
        if (next_frame(tree, &strands[i], depth) != usual) {
            vector_push(&tree->aside, strands[i]);
            strands[i] = strands[--kept];
        }
    }
    size_t others = 0;
    vector_for_each (strand, &tree->aside) {
        strand->next = next_frame(tree, strand, depth);
        *(strand->next == usual ? &strands[kept++] : &tree->aside.items[others++]) = *strand;
    }
    tree->aside.count = others;
    return kept;
}

static void add_child(struct branch *branch, struct branch child)
{
    child.depth = branch->depth + 1;
    if (child.frame.index == ENDED)
        branch->ended = child.amount;
    else
        branch->children[branch->child_count++] = child;
}

void tree_expand(struct tree *tree, struct branch *branch)
{
    if (branch->expanded || !branch->size)
        return;
    branch->expanded = true;
    struct strand *strands = tree->strands + branch->first;
    uint32_t usual = next_frame(tree, &strands[branch->size / 2], branch->depth);
    uint32_t kept = set_others_aside(tree, strands, branch->size, branch->depth, usual);
    struct strand *others = tree->aside.items;
    size_t count = tree->aside.count, groups = 1;
    group_strands(others, count);
    for (size_t i = 0; i < count; i++)
        groups += !i || others[i].next != others[i - 1].next;
    branch->children = arena_allocate(&tree->arena, groups * sizeof *branch->children);
    struct amount rest = branch->amount;
    uint32_t room_end = branch->room_end;
    for (size_t start = 0, end = 0; start < count; start = end) {
        struct branch child = {{others[start].next}, .room_end = room_end};
        for (; end < count && others[end].next == others[start].next; end++) {
            amount_add(&child.amount, others[end].amount);
            room_end -= others[end].end - others[end].first;
        }
        child.first = room_end;
        child.size = (uint32_t)(end - start);
        memcpy(tree->strands + child.first, others + start, child.size * sizeof *others);
        amount_subtract(&rest, child.amount);
        add_child(branch, child);
    }
    add_child(
        branch,
        (struct branch){{usual}, rest, .first = branch->first, .size = kept, .room_end = room_end});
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
