/* Works out from the tables what a tracer copies for a call. */
#pragma once

#include "syscall/syscall.h"

struct copy_options {
    bool descriptors; /* what they refer to */
    bool memory;      /* what pointers point at, but for the program's data */
    uint16_t payload; /* how many bytes of that data */
};

/* All but `selected`. */
struct call_plan copy_plan(enum arch arch, int64_t number, const struct copy_options *options);
/* The index of the first descriptor among the arguments, or -1. `call` may be NULL. */
int syscall_first_descriptor(const struct syscall *call);
