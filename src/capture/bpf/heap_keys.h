/* How the walker finds out that a process has a runtime with frames on the heap. The keys are made
 * of where the kernel put the program, so a fork has its parent's, in any pid namespace. */
#pragma once

#include "runtime/heap_walk.h"

#define MOST_HEAP_PROGRAMS 2048
#define DESCRIBED_SLOTS 65536

struct placed_plan {
    __u64 bias; /* under a program's key, less the start of its code */
    struct heap_plan plan;
};

/* For a runtime that is the program itself. It is the same for every run, which so has its frames
 * from the start. */
HEAP_FUNCTION __u64 heap_program_key(__u64 code, __u64 code_end, __u64 data, __u64 data_end)
{
    return heap_mix(heap_mix(heap_mix(0, code_end - code), data - code), data_end - code);
}

/* For a runtime in a library. */
HEAP_FUNCTION __u64 heap_process_key(__u64 program_key, __u64 code, __u64 stack)
{
    return heap_mix(heap_mix(program_key, code), stack);
}
