/* The refiners of span_rule.c's presets: what each kind of span is called, and which samples count.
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
};

void span_namer_deinit(struct span_namer *namer);

span_refiner refine_syscall, refine_named_syscall, refine_futex, refine_raw_futex, refine_wakeup,
    refine_switch_in, refine_switch_out, refine_request, refine_by_field;

/* For the run queue: makes the mark belong to another task than the sample's. */
void span_mark_set_task(struct worker *worker, struct span_mark *mark, int32_t tid,
                        uint64_t moment);
/* A task left the CPU. One that is still runnable waits without a wake-up, which is no span. */
void span_mark_set_switch_out(struct span_mark *mark, bool runnable);

/* "mutex", "condvar", "join" and so on, for a mark's lock_kind; "" for 0, which is no lock. */
const char *lock_kind_name(unsigned kind);
