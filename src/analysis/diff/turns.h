/* The order in which the runs of a comparison's two sides were made. */
#pragma once

#include "analysis/diff/runs.h"

struct turn {
    uint64_t start;
    size_t run; /* within its side */
    bool is_old;
};

typedef VECTOR(struct turn) turn_list;

enum run_order {
    RUNS_IN_NO_ORDER, /* or some do not say when they ran, or a side has only one */
    RUNS_APART,       /* all of one side came first */
    RUNS_IN_TURNS,
};

/* Lists the runs of both sides, the earliest first. */
enum run_order turns_list(const struct runs *old, const struct runs *new, turn_list *turns);
