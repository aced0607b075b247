#include "text/call_graph.h"

#include "base/escape.h"
#include "base/file.h"

#define MARGIN 12
#define LEVEL_WIDTH 11
#define REMAINDER "[...]"
#define CHAIN_RULE "           ----------------------------------------\n"

struct printer {
    struct output *output;
    const struct profile_table *table;
    const struct graph_style *style;
    struct tree tree;
    struct output indent; /* what starts each line at the present level */
};

/* The children of a branch that are being printed, and then up to two lines for the rest of it. */
struct level {
    const struct branch *parent;
    size_t shown, next;
    struct amount ended, hidden;
    size_t indent_size;
};

static void print_frame(const struct printer *printer, struct frame_id id)
{
    const struct named_frame *frame = frame_table_get(printer->table->frames, id);
    escape_text(printer->output, frame->name);
    if (frame->file) {
        output_char(printer->output, ' ');
        escape_text(printer->output, path_base_name(frame->file));
        output_printf(printer->output, ":%u", frame->line);
    }
    if (frame->inlined)
        output_string(printer->output, " (inlined)");
}

static void print_value(const struct printer *printer, struct amount amount, uint64_t whole)
{
    const struct graph_style *style = printer->style;
    if (style->value == VALUE_PERCENT)
        output_percent(printer->output, amount.weight, whole, 0);
    else
        output_unsigned(printer->output, style->value == VALUE_COUNT ? amount.count : amount.weight,
                        0);
    if (style->with_counts && style->value != VALUE_COUNT) {
        output_string(printer->output, " (");
        output_unsigned(printer->output, amount.count, 0);
        output_char(printer->output, ')');
    }
}

static void print_indent(const struct printer *printer)
{
    output_bytes(printer->output, printer->indent.data, printer->indent.size);
}

static uint64_t whole_for(const struct printer *printer, const struct branch *parent)
{
    return printer->style->layout == LAYOUT_FRACTAL ? parent->amount.weight
                                                    : printer->table->whole.weight;
}

/* The only child, if it is all of the branch. */
static struct branch *sole_child(struct printer *printer, struct branch *branch)
{
    tree_expand(&printer->tree, branch);
    return branch->child_count == 1 && !branch->ended.count ? branch->children : NULL;
}

/* Prints a frame and those that always follow it. Returns the last. */
static struct branch *print_stretch(struct printer *printer, struct branch *branch)
{
    for (;;) {
        print_frame(printer, branch->frame);
        output_char(printer->output, '\n');
        struct branch *child = sole_child(printer, branch);
        if (!child)
            return branch;
        print_indent(printer);
        branch = child;
    }
}

static struct level plan_level(const struct printer *printer, const struct branch *parent)
{
    const struct graph_style *style = printer->style;
    uint64_t least = graph_least_weight(style, whole_for(printer, parent));
    struct level level = {parent, .indent_size = printer->indent.size};
    if (!parent->child_count)
        return level;
    while (level.shown < parent->child_count &&
           parent->children[level.shown].amount.weight >= least &&
           (!style->most_branches || level.shown < style->most_branches))
        level.shown++;
    amount_add(parent->ended.weight >= least ? &level.ended : &level.hidden, parent->ended);
    for (size_t i = level.shown; i < parent->child_count; i++)
        amount_add(&level.hidden, parent->children[i].amount);
    return level;
}

static void print_fork(struct printer *printer, const struct level *level, struct amount amount,
                       bool last)
{
    printer->indent.size = level->indent_size;
    print_indent(printer);
    output_string(printer->output, "|          \n");
    print_indent(printer);
    output_string(printer->output, last ? " --" : "|--");
    print_value(printer, amount, whole_for(printer, level->parent));
    output_string(printer->output, "--");
    output_char(&printer->indent, last ? ' ' : '|');
    output_repeat(&printer->indent, ' ', LEVEL_WIDTH - 1);
}

static void print_levels(struct printer *printer, const struct branch *top)
{
    AUTO_VECTOR VECTOR(struct level) levels = {0};
    vector_push(&levels, plan_level(printer, top));
    while (levels.count) {
        struct level *level = vector_last(&levels);
        if (level->next < level->shown) {
            struct branch *child = &level->parent->children[level->next++];
            print_fork(printer, level, child->amount,
                       level->next == level->shown && !level->ended.count && !level->hidden.count);
            vector_push(&levels, plan_level(printer, print_stretch(printer, child)));
            continue;
        }
        if (level->ended.count) {
            print_fork(printer, level, level->ended, !level->hidden.count);
            output_string(printer->output,
                          printer->style->tree.order == TREE_CALLER ? "[self]\n" : "[no caller]\n");
        }
        if (level->hidden.count) {
            print_fork(printer, level, level->hidden, true);
            output_string(printer->output, REMAINDER "\n");
        }
        levels.count--;
    }
}

static void print_tree(struct printer *printer, const struct entry *entry)
{
    struct branch *top = &printer->tree.root;
    struct branch *trunk = sole_child(printer, top);
    output_repeat(&printer->indent, ' ', MARGIN);
    /* Like perf, do not repeat the symbol that the entry's own line starts with. */
    bool is_repeat = trunk && printer->table->query.keys.keys[0].style == LABEL_SYMBOL &&
                     printer->style->tree.order == TREE_CALLEE &&
                     entry->labels[0].number == trunk->frame.index;
    if (is_repeat) {
        top = trunk;
        trunk = sole_child(printer, top);
    }
    if (trunk) {
        print_indent(printer);
        output_string(printer->output, "|\n");
        print_indent(printer);
        output_string(printer->output, "---");
        output_repeat(&printer->indent, ' ', 3);
        top = print_stretch(printer, trunk);
    }
    print_levels(printer, top);
    output_char(printer->output, '\n');
}

/* A chain without frames is the remainder. */
static void print_chain(const struct printer *printer, struct tree_chain chain, bool first)
{
    struct output *output = printer->output;
    bool flat = printer->style->layout == LAYOUT_FLAT;
    if (flat && !first)
        output_string(output, CHAIN_RULE);
    output_repeat(output, ' ', flat ? LEVEL_WIDTH : 0);
    print_value(printer, chain.amount, printer->table->whole.weight);
    for (size_t i = 0; i < MAX(chain.depth, 1); i++) {
        output_string(output, flat ? "\n                " : i ? ";" : " ");
        size_t start = output->size;
        if (chain.depth)
            print_frame(printer, chain.frames[i]);
        else
            output_string(output, REMAINDER);
        for (; !flat && start < output->size; start++)
            output->data[start] = output->data[start] == ';' ? ':' : output->data[start];
    }
    output_char(output, '\n');
}

static void print_chains(struct printer *printer, uint64_t least)
{
    AUTO_VECTOR tree_chain_list chains = {0};
    struct amount rest =
        tree_list_chains(&printer->tree, least, printer->style->most_branches, &chains);
    vector_for_each (chain, &chains)
        print_chain(printer, *chain, chain == chains.items);
    if (rest.count)
        print_chain(printer, (struct tree_chain){rest}, !chains.count);
    if (printer->style->layout == LAYOUT_FLAT)
        output_char(printer->output, '\n');
}

void call_graph_print(struct output *output, const struct profile_table *table,
                      const struct entry *entry, const struct graph_style *style)
{
    if (style->layout == LAYOUT_NONE || !table->event.has_stacks)
        return;
    struct printer printer = {output, table, style, .indent = OUTPUT_MEMORY};
    uint64_t least = graph_least_weight(style, table->whole.weight);
    if (style->layout == LAYOUT_GRAPH && entry->total.weight < least) {
        output_string(output, "             --");
        print_value(&printer, entry->total, table->whole.weight);
        output_string(output, "--" REMAINDER "\n");
        return;
    }
    tree_init(&printer.tree, table, entry, style->tree);
    if (style->layout == LAYOUT_GRAPH || style->layout == LAYOUT_FRACTAL)
        print_tree(&printer, entry);
    else
        print_chains(&printer, least);
    tree_deinit(&printer.tree);
    output_deinit(&printer.indent);
}
