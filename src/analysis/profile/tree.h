/* The call tree of one entry, or of a whole table, expanded only where someone looks. At every
 * branch, what ends there and its children add up to it exactly; the root is the entry's total.
 * One thread at a time; it borrows the table. */
#pragma once

#include "analysis/profile/query.h"

enum tree_order {
    TREE_CALLER, /* each level is called by the one above it */
    TREE_CALLEE, /* each level calls the one above it */
};

struct tree_options {
    enum tree_order order;
    /* An entry's chains start at the entry itself. As in perf, those of its Self samples are whole
     * instead, from the root, unless this is set. */
    bool self_starts_at_entry;
    bool by_line; /* lines of one function are different branches; needs FRAMES_LINES */
};

struct branch {
    struct frame_id frame; /* not in the root */
    struct amount amount;
    /* These three are set by tree_expand. */
    struct amount ended;     /* the chains that go no further */
    struct branch *children; /* the heaviest first */
    uint32_t child_count;
    bool expanded;
    uint32_t depth;
    uint32_t first, size; /* its strands */
    uint32_t room_end;    /* from `first` to here, there is room for a strand for each path */
};

struct tree {
    struct branch root;
    const struct profile_table *table;
    struct tree_options options;
    struct strand *strands;
    VECTOR(struct strand) aside;
    struct arena arena;
};

/* `entry` is NULL for all of the table's chains, whole: what a flame graph shows. */
void tree_init(struct tree *tree, const struct profile_table *table, const struct entry *entry,
               struct tree_options options);
void tree_deinit(struct tree *tree);
/* Does nothing the second time. Branches never move. */
void tree_expand(struct tree *tree, struct branch *branch);

/* A whole chain of a tree, from its top level down. */
struct tree_chain {
    struct amount amount;
    const struct frame_id *frames; /* lives as long as the tree */
    size_t depth;
};

typedef VECTOR(struct tree_chain) tree_chain_list;

/* Adds the chains that weigh at least `least`, the heaviest first, and at most `most` unless that
 * is 0. Returns the sum of the others. */
struct amount tree_list_chains(struct tree *tree, uint64_t least, size_t most,
                               tree_chain_list *chains);
