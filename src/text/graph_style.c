#include <math.h>

#include "base/parse.h"
#include "text/call_graph.h"

/* The index of the word that `typed` starts, or -1. */
static int find_word(const char *typed, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (after_prefix(words[i], typed))
            return (int)i;
    }
    return -1;
}

#define FIND_WORD(typed, ...)                                                                      \
    find_word(typed, (const char *const[]){__VA_ARGS__},                                           \
              ARRAY_SIZE(((const char *[]){__VA_ARGS__})))

static bool apply_word(struct graph_style *style, const char *word)
{
    int layout = FIND_WORD(word, "graph", "fractal", "flat", "folded", "none");
    int order = FIND_WORD(word, "caller", "callee");
    int key = FIND_WORD(word, "function", "srcline", "address");
    int value = FIND_WORD(word, "percent", "period", "count");
    if (layout >= 0) {
        style->layout = (enum graph_layout)layout;
    } else if (order >= 0) {
        style->tree.order = (enum tree_order)order;
        style->order_given = true;
    } else if (key >= 0) {
        style->tree.by_line = key > 0;
    } else if (value >= 0) {
        style->value = (enum graph_value)value;
    }
    return layout >= 0 || order >= 0 || key >= 0 || value >= 0;
}

struct error *graph_style_parse(struct graph_style *style, const char *text)
{
    CLEANUP(string_list_deinit) string_list words = {0};
    string_list_split(&words, text, ",");
    int numbers = 0;
    vector_for_each (word, &words) {
        uint64_t limit;
        if (apply_word(style, *word))
            continue;
        if (!strcmp(*word, "fp") || !strcmp(*word, "dwarf") || !strcmp(*word, "auto") ||
            !strcmp(*word, "lbr"))
            return error_usage("'%s' is a way to take stacks, and this option says how to show "
                               "them; give it to record's --call-graph or to spans' --stacks",
                               *word);
        if (!strcmp(*word, "branch"))
            return error_usage("perf's 'branch' call graphs are not in stint; leave the word out");
        if (numbers == 1 && parse_unsigned(*word, &limit))
            style->most_branches = limit;
        else if (numbers || !parse_decimal(*word, &style->least_percent) ||
                 style->least_percent > 100)
            return error_usage("'%s' does not fit graph|fractal|flat|folded|none[,MIN%%[,LIMIT]]"
                               "[,caller|callee][,function|srcline][,percent|period|count]",
                               *word);
        numbers++;
    }
    return NULL;
}

const char *graph_style_legend(const struct graph_style *style)
{
    if (style->value == VALUE_COUNT)
        return "counts";
    if (style->value == VALUE_PERIOD)
        return "sums of periods";
    return style->layout == LAYOUT_FRACTAL ? "shares of the parent" : "shares of the total";
}

uint64_t graph_least_weight(const struct graph_style *style, uint64_t whole)
{
    return (uint64_t)ceill((long double)whole * style->least_percent / 100 - 1e-6L);
}
