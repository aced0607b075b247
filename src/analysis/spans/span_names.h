/* The refiners of presets.def: what each kind of span is called, and which samples count.
 */
#pragma once

#include "analysis/spans/span_rule.h"

#define MOST_CACHED_NAMES 262144

struct cached_name {
    struct pairing_key key;
    struct name_id name;
    uint8_t flags;
};

/* What a stack says of the lock that it waits for. */
struct lock_site {
    uint64_t key;        /* the stack's id */
    struct name_id name; /* empty if the lock goes by its address */
    uint8_t kind;
};

/* One worker's caches. Zeroed but for `worker`, it is ready. */
struct span_namer {
    struct worker *worker;
    TABLE(struct cached_name) names;
    TABLE(struct lock_site) lock_sites;
    struct output scratch;
    uint64_t space_id; /* of the last system call */
    bool is_32_bit;
};

void span_namer_deinit(struct span_namer *namer);

span_refiner refine_syscall, refine_named_syscall, refine_futex, refine_raw_futex, refine_request,
    refine_by_field;

/* A new entry has the empty name. */
static ALWAYS_INLINE struct cached_name *span_namer_cached(struct span_namer *namer,
                                                           const struct span_mark *mark,
                                                           uint64_t value, uint64_t scope)
{
    if (UNLIKELY(namer->names.count > MOST_CACHED_NAMES))
        table_clear(&namer->names);
    struct pairing_key key = {value, scope << 16 | mark->mark.rule};
    return table_get(&namer->names, &key);
}
