/* An entry's call tree as text, in perf's four layouts. */
#pragma once

#include "analysis/profile/tree.h"

enum graph_layout {
    LAYOUT_GRAPH,   /* shares of the total */
    LAYOUT_FRACTAL, /* shares of the parent */
    LAYOUT_FLAT,
    LAYOUT_FOLDED,
    LAYOUT_NONE,
};

enum graph_value {
    VALUE_PERCENT,
    VALUE_PERIOD,
    VALUE_COUNT,
};

struct graph_style {
    enum graph_layout layout;
    double least_percent;
    size_t most_branches; /* under one parent; 0 for all */
    struct tree_options tree;
    bool order_given; /* else the command picks it */
    enum graph_value value;
    bool with_counts; /* -n */
};

#define GRAPH_STYLE_DEFAULT                                                                        \
    {                                                                                              \
        .layout = LAYOUT_GRAPH, .least_percent = 0.5                                               \
    }

/* Applies the value of -g, such as "fractal,0.5,caller", to the style. */
MUST_CHECK struct error *graph_style_parse(struct graph_style *style, const char *text);
/* A phrase for a report's header that says what the figures in the chains are. */
const char *graph_style_legend(const struct graph_style *style);
/* The least weight that is shown among parts of `whole`. */
uint64_t graph_least_weight(const struct graph_style *style, uint64_t whole);

/* `output` is in memory. */
void call_graph_print(struct output *output, const struct profile_table *table,
                      const struct entry *entry, const struct graph_style *style);
