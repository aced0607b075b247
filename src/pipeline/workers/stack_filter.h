/* The part of a filter that looks at code: at a sample's own object and function, and at the other
 * frames of its stack. It judges each location once. One thread at a time. */
#pragma once

#include "pipeline/stacks/catalog.h"
#include "pipeline/workers/filter.h"

struct stack_filter;

/* NULL, which accepts everything, if `filter` is NULL or does not look at code. It borrows the
 * filter's lists. */
struct stack_filter *stack_filter_create(const struct filter *filter,
                                         const struct catalog *catalog);
/* Accepts NULL. */
void stack_filter_destroy(struct stack_filter *filter);
DEFINE_DESTROYP(stack_filter)

/* All that there is to ask, unless filter_needs_chains. */
bool stack_filter_accepts_own(struct stack_filter *filter, struct location_id own);
bool stack_filter_accepts(struct stack_filter *filter, struct stack_id stack);
