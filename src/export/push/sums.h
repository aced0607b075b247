/* Adds samples up by stretch of time, event, command, cgroup and stack, and then names them. What
 * comes out no longer depends on the machine, nor on the order in which threads worked. */
#pragma once

#include "import/remote/selection.h"
#include "pipeline/workers/pipeline.h"

struct sum_key {
    uint64_t slice, cgroup;
    uint32_t event, unused;
    struct name_id comm;
    struct stack_id stack;
};

struct sum {
    struct sum_key key;
    uint64_t count, weight;
};

typedef TABLE(struct sum) sum_table;

struct sums {
    /* Set these, and zero the rest. */
    uint64_t slice_ns; /* 0 for one slice */
    bool inlines;

    sum_table rows;
};

struct consumer sums_consumer(struct sums *sums);
void sums_deinit(struct sums *sums);

/* Equal frames of one named_sums are the same object, and so are equal stacks. */
struct pushed_frame {
    const char *function, *object;
    uint64_t flags; /* STORED_FRAME_KERNEL and _INLINED */
    uint64_t digest;
};

struct pushed_row {
    uint64_t slice;
    const char *event;
    bool weighs_time, lacks_periods;
    const char *own[OWN_LABEL_COUNT];         /* empty where unknown */
    const struct pushed_frame *const *frames; /* leaf first */
    size_t depth;
    uint64_t stack_digest;
    uint64_t count, weight;
};

struct named_sums {
    VECTOR(struct pushed_row) rows; /* distinct; sorted by slice, event and then stack */
    struct interner texts, frames, stacks;
};

/* Empties `sums` into a zeroed `named`, which borrows the events' names. Those of `given` that are
 * not NULL replace what the samples say. No worker may be running. */
void sums_name(struct sums *sums, const struct recording *recording,
               const char *const given[OWN_LABEL_COUNT], struct named_sums *named);
void named_sums_deinit(struct named_sums *named);
