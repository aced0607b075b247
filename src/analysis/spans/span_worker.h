/* The workers' half of the span consumer: turns records into marks, in each worker's output. The
 * consumer's context is a struct spans. */
#pragma once

#include "analysis/profile/field_set.h"
#include "analysis/spans/span_names.h"
#include "analysis/spans/spans.h"

struct span_worker {
    struct span_namer namer;
    struct field_reader fields;
    VECTOR(struct state_change) changes;
    VECTOR(struct u64_entry) exits;
    u64_table user_parts; /* plus 1, by the id of the whole stack */
};

void span_worker_mark_sample(struct worker *worker, const struct sample *sample);
void span_worker_mark_side_record(struct worker *worker, const struct side_record *side);
void span_worker_release(struct worker *worker);
