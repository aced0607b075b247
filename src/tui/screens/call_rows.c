#include "tui/screens/call_rows.h"

#include "base/file.h"
#include "tui/screens/grouping.h"

/* A chain's row is named by this many frames at its far end. */
#define FRAMES_IN_SUMMARY 4

static struct row *add_row(row_list *rows, struct tree *tree, enum call_row_kind kind,
                           struct call_row item)
{
    vector_push(rows, (struct row){.identity = kind,
                                   .kind = (int)kind,
                                   .item = arena_copy(&tree->arena, &item, sizeof item),
                                   .owner = tree,
                                   .weight = item.amount.weight});
    return vector_last(rows);
}

static void add_branch(struct tree *tree, const struct branch *parent, struct branch *branch,
                       row_list *rows)
{
    tree_expand(tree, branch);
    struct row *row = add_row(rows, tree, ROW_BRANCH,
                              (struct call_row){branch->amount, parent->amount.weight, branch});
    row->identity = frame_identity(frame_table_get(tree->table->frames, branch->frame));
    row->expandable = branch->child_count;
}

/* The threshold is a share of the entry, so that a small entry has a tree too. */
static size_t children_shown(const struct call_rows *calls, const struct tree *tree,
                             const struct branch *branch)
{
    const struct graph_style *style = &calls->style;
    const struct branch *whole = style->layout == LAYOUT_FRACTAL ? branch : &tree->root;
    uint64_t least = graph_least_weight(style, whole->amount.weight);
    size_t shown = 0;
    while (shown < branch->child_count && branch->children[shown].amount.weight >= least &&
           (!style->most_branches || shown < style->most_branches))
        shown++;
    return branch->amount.weight < least ? branch->child_count : shown;
}

static void add_branches(const struct call_rows *calls, struct tree *tree, struct branch *branch,
                         row_list *rows)
{
    tree_expand(tree, branch);
    size_t shown = children_shown(calls, tree, branch);
    struct call_row rest = {.parent_weight = branch->amount.weight, branch, .first = shown};
    for (size_t i = 0; i < branch->child_count; i++) {
        if (i < shown)
            add_branch(tree, branch, &branch->children[i], rows);
        else
            amount_add(&rest.amount, branch->children[i].amount);
    }
    if (calls->shows_ended && branch->ended.count)
        add_row(rows, tree, ROW_ENDED, (struct call_row){branch->ended, branch->amount.weight});
    if (rest.amount.count) {
        struct row *row = add_row(rows, tree, ROW_SMALLER, rest);
        row->expandable = row->reserved = true;
    }
}

static void add_chains(const struct call_rows *calls, struct tree *tree, row_list *rows)
{
    AUTO_VECTOR tree_chain_list chains = {0};
    uint64_t whole = tree->root.amount.weight;
    struct amount rest = tree_list_chains(tree, graph_least_weight(&calls->style, whole),
                                          calls->style.most_branches, &chains);
    vector_for_each (chain, &chains) {
        struct row *row = add_row(rows, tree, ROW_CHAIN,
                                  (struct call_row){chain->amount, whole, .chain = *chain});
        row->expandable = true;
        for (size_t i = 0; i < chain->depth; i++)
            row->identity = hash_u64(row->identity) ^
                            frame_identity(frame_table_get(tree->table->frames, chain->frames[i]));
    }
    if (rest.count)
        add_row(rows, tree, ROW_OTHER_CHAINS, (struct call_row){rest, whole})->reserved = true;
}

/* A link's chain is what remains of the whole, from its own frame on. */
static void add_link(const struct row *parent, row_list *rows)
{
    struct call_row item = *(struct call_row *)parent->item;
    item.chain.frames += parent->kind == ROW_LINK;
    item.chain.depth -= parent->kind == ROW_LINK;
    if (!item.chain.depth)
        return;
    struct row *row = add_row(rows, parent->owner, ROW_LINK, item);
    row->expandable = item.chain.depth > 1;
    row->continues = true;
}

/* Where the entry's own function is all of the top level, the rows start below it. */
static struct branch *skip_repeat(const struct profile_table *table, const struct entry *entry,
                                  struct tree *tree)
{
    struct branch *root = &tree->root;
    tree_expand(tree, root);
    for (size_t i = 0; root->child_count == 1 && i < table->query.keys.count; i++) {
        if (table->query.keys.keys[i].style == LABEL_SYMBOL &&
            entry->labels[i].number == root->children->frame.index)
            return root->children;
    }
    return root;
}

static void add_top_level(struct call_rows *calls, const struct entry *entry, row_list *rows)
{
    struct tree *tree = NEW(struct tree);
    vector_push(&calls->trees, tree);
    tree_init(tree, calls->table, entry, calls->style.tree);
    if (calls->style.layout == LAYOUT_FLAT || calls->style.layout == LAYOUT_FOLDED)
        add_chains(calls, tree, rows);
    else
        add_branches(calls, tree, entry ? skip_repeat(calls->table, entry, tree) : &tree->root,
                     rows);
}

void call_rows_add(struct call_rows *calls, const struct row *parent, row_list *rows)
{
    const struct call_row *item = parent->item;
    if (parent->kind == ROW_ENTRY) {
        add_top_level(calls, parent->item, rows);
        if (rows->count == 1)
            rows->items->starts_open = true;
    } else if (parent->kind == ROW_BRANCH) {
        add_branches(calls, parent->owner, item->branch, rows);
        /* Indenting at each crumb that falls away would push a deep chain off the screen. */
        if (rows->count && rows->items->kind == ROW_BRANCH)
            rows->items->continues = rows->count == 1 || rows->items[1].kind != ROW_BRANCH;
    } else if (parent->kind == ROW_SMALLER) {
        for (size_t i = item->first; i < item->branch->child_count; i++)
            add_branch(parent->owner, item->branch, &item->branch->children[i], rows);
    } else {
        add_link(parent, rows);
    }
}

void call_rows_clear(struct call_rows *calls)
{
    vector_for_each (tree, &calls->trees) {
        tree_deinit(*tree);
        free(*tree);
    }
    vector_deinit(&calls->trees);
}

const struct named_frame *call_row_frame(const struct call_rows *calls, const struct row *row)
{
    const struct profile_table *table = calls->table;
    const struct call_row *item = row->item;
    if (row->kind == ROW_BRANCH || row->kind == ROW_LINK)
        return frame_table_get(table->frames,
                               row->kind == ROW_LINK ? item->chain.frames[0] : item->branch->frame);
    for (size_t i = 0; row->kind == ROW_ENTRY && i < table->query.keys.count; i++) {
        uint32_t index = (uint32_t)((const struct entry *)row->item)->labels[i].number;
        if (table->query.keys.keys[i].style == LABEL_SYMBOL)
            return frame_table_get(table->frames, (struct frame_id){index});
    }
    return NULL;
}

static void name_chain(const struct call_rows *calls, struct tree_chain chain, struct output *text)
{
    bool downward = calls->style.tree.order == TREE_CALLER;
    for (size_t i = 0; i < MIN(chain.depth, FRAMES_IN_SUMMARY); i++) {
        struct frame_id frame = chain.frames[downward ? chain.depth - 1 - i : i];
        output_string(text, i ? " < " : "");
        output_string(text, frame_table_get(calls->table->frames, frame)->name);
    }
    output_string(text, chain.depth > FRAMES_IN_SUMMARY ? " < ..." : "");
}

void call_row_name(const struct call_rows *calls, const struct row *row, struct cell *cell)
{
    const struct call_row *item = row->item;
    const struct named_frame *frame = call_row_frame(calls, row);
    cell->style = frame || row->kind == ROW_CHAIN ? STYLE_PLAIN : STYLE_FAINT;
    if (frame) {
        output_string(&cell->text, frame->name);
        if (frame->file)
            output_printf(&cell->text, " %s:%u", path_base_name(frame->file), frame->line);
        output_string(&cell->text, frame->inlined ? " (inlined)" : "");
    } else if (row->kind == ROW_CHAIN) {
        name_chain(calls, item->chain, &cell->text);
    } else if (row->kind == ROW_ENDED) {
        output_string(&cell->text,
                      calls->style.tree.order == TREE_CALLER ? "[self]" : "[no caller]");
    } else if (row->kind == ROW_SMALLER) {
        output_printf(&cell->text, "[%zu more]", item->branch->child_count - item->first);
    } else {
        output_string(&cell->text, "[other chains]");
    }
}
