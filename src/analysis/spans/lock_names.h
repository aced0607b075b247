/* What a wait on a futex or on one of the kernel's locks is called, and what kind of lock it is. */
#pragma once

#include "analysis/spans/span_names.h"

enum lock_kind {
    LOCK_NONE,
    LOCK_OTHER,
    LOCK_MUTEX,
    LOCK_CONDVAR,
    LOCK_JOIN,
    LOCK_RWLOCK,
    LOCK_SEMAPHORE,
    LOCK_BARRIER,
    LOCK_PARK,
    LOCK_MONITOR,
    LOCK_LWLOCK,
    /* Only the kernel has the rest. */
    LOCK_SPIN,
    LOCK_SPIN_READ,
    LOCK_SPIN_WRITE,
    LOCK_RWSEM_READ,
    LOCK_RWSEM_WRITE,
    LOCK_RT_MUTEX,
    LOCK_RT_READ,
    LOCK_RT_WRITE,
    LOCK_PERCPU_READ,
    LOCK_PERCPU_WRITE,
    LOCK_KIND_COUNT,
};

/* "mutex", "condvar", "join" and so on; "" for LOCK_NONE. */
const char *lock_kind_name(unsigned kind);

/* Completes the begin of a futex call from its first three arguments. Only a wait stays a span. */
void name_futex(struct span_namer *namer, const struct sample *sample, struct span_mark *mark,
                const uint64_t arguments[3]);
span_refiner refine_futex_exit, refine_kernel_lock;
