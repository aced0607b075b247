/* What the ordered half of the span consumer calls in its other files. */
#pragma once

#include "analysis/spans/spans.h"

/* span_rows.c. The first four are for the pairing engine and the run queue, and their `context` is
 * the struct spans. */
void spans_take_pair(void *context, const struct mark *first, const struct mark *last,
                     const uint64_t *stage_times);
void spans_take_timed_pair(void *context, const struct mark *first, const struct mark *last,
                           const uint64_t *stage_times);
void spans_take_unmatched(void *context, const struct mark *mark, enum unmatched_cause cause);
void spans_take_wait(void *context, struct span_mark *begin, const struct mark *end);
void spans_take_futex_call(struct spans *spans, const struct span_mark *begin);
/* At a recording's end: counts the interrupted waits as open, and sorts the slowest spans. */
void spans_settle_rows(struct spans *spans);

/* span_stacks.c */
void spans_complete_stack(struct spans *spans, struct span_mark *mark);
