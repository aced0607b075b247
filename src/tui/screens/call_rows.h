/* The rows under an entry of a profile: its call tree, or its whole chains. */
#pragma once

#include "text/call_graph.h"
#include "tui/outline.h"

enum call_row_kind {
    ROW_ENTRY,
    ROW_BRANCH,
    ROW_ENDED,   /* the part of a branch whose chains go no further */
    ROW_SMALLER, /* its children below the threshold */
    ROW_CHAIN,
    ROW_LINK, /* one frame of a chain */
    ROW_OTHER_CHAINS,
};

/* The `item` of any row but a ROW_ENTRY. Its `owner` is the tree. */
struct call_row {
    struct amount amount;
    uint64_t parent_weight;
    struct branch *branch; /* itself for a ROW_BRANCH, and the parent for a ROW_SMALLER */
    struct tree_chain chain;
    size_t first; /* of the children in a ROW_SMALLER */
};

/* Owns the trees of the rows that it has made. Set the first three. */
struct call_rows {
    const struct profile_table *table;
    struct graph_style style;
    bool shows_ended; /* as rows, because no column does */
    VECTOR(struct tree *) trees;
};

/* A parent without an item stands for the whole table. */
void call_rows_add(struct call_rows *calls, const struct row *parent, row_list *rows);
void call_rows_clear(struct call_rows *calls);

/* NULL if the row is not about one function. */
const struct named_frame *call_row_frame(const struct call_rows *calls, const struct row *row);
void call_row_name(const struct call_rows *calls, const struct row *row, struct cell *cell);
