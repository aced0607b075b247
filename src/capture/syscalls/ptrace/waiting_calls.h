/* The calls that fail with EINTR when anything wakes their thread, even if no handler runs. They
 * have done nothing by then, so they can be made again. */
#pragma once

#include <sys/types.h>

#include "syscall/event.h"

struct waiting_call;

struct call_timeout {
    uint64_t ns;    /* 0 if there is none, or it cannot be read */
    int64_t result; /* what the call returns when it has passed */
};

/* NULL for any other call. */
const struct waiting_call *waiting_call_find(enum arch arch, int64_t number);
struct call_timeout waiting_call_timeout(const struct waiting_call *call, pid_t tid, enum arch arch,
                                         const uint64_t *arguments);
