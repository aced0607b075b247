/* The system call that a stopped tracee is returning from, as its registers show it. */
#pragma once

#include <sys/types.h>

#include "syscall/event.h"

struct returning_call {
    int64_t number, result;
    uint64_t arguments[SYSCALL_MOST_ARGUMENTS];
};

/* False if it is not returning from one. On arm64 the result has overwritten the first argument,
 * which is left as it is in `call`, and the call shows only at its exit stop. */
bool registers_read_call(pid_t tid, enum arch arch, struct returning_call *call);
void registers_set_result(pid_t tid, int64_t result);
