/* The refiners of presets.def: what each kind of span is called, and which samples count.
 */
#pragma once

#include "analysis/spans/span_rule.h"

struct cached_name {
    struct pairing_key key;
    struct name_id name;
    uint8_t flags;
};

/* One worker's caches. Zeroed but for `worker`, it is ready. */
struct span_namer {
    struct worker *worker;
    TABLE(struct cached_name) names;
    u64_table lock_kinds; /* by stack */
    struct output scratch;
    uint64_t space_id; /* of the last system call */
    bool is_32_bit;
};

void span_namer_deinit(struct span_namer *namer);

span_refiner refine_syscall, refine_named_syscall, refine_futex, refine_raw_futex, refine_request,
    refine_by_field;

/* Gives the mark, which has its stack, the name and the kind of the lock in a futex call's first
 * arguments. The mark becomes silent if the call is no wait. */
void name_lock(struct span_namer *namer, const struct sample *sample, struct span_mark *mark,
               const uint64_t arguments[3]);
/* "mutex", "condvar", "join" and so on, for a mark's lock_kind; "" for 0, which is no lock. */
const char *lock_kind_name(unsigned kind);
