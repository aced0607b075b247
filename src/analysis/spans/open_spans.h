/* The spans that had not ended when the recording did. One thread at a time. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/spans/span_rule.h"

/* A wait that a signal ended. If its thread never makes another, the signal killed it there. */
struct interrupted_wait {
    uint64_t key; /* of its marks */
    struct span_mark begin, end;
};

/* A zeroed one is ready. */
struct open_spans {
    profile_rows rows; /* weighted by age */
    TABLE(struct interrupted_wait) interrupted;
    u64_table exits; /* by tid: when that thread last ended */
};

void open_spans_deinit(struct open_spans *open);
void open_spans_add(struct open_spans *open, struct profile_key key, uint64_t age);
/* Whether the thread that a begin belongs to can still end it. */
bool open_spans_may_end(const struct open_spans *open, const struct span_mark *begin,
                        const struct recording *recording);

struct catalog_copier;
/* For catalog_forget. It leaves `rows` to the caller. */
void open_spans_rescue(struct open_spans *open, const struct machine *machine,
                       struct catalog_copier *copier);
