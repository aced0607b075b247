/* The code that the running kernel has generated: BPF programs, and the trampolines of BPF, ftrace
 * and kprobes. */
#pragma once

#include "base/vector.h"

struct generated_function {
    uint64_t address;
    uint32_t size;
    bool is_bpf;
    char name[128];
};

typedef VECTOR(struct generated_function) generated_function_list;

/* Reads all of /proc/kallsyms, which takes the kernel 50 ms or more. */
void generated_functions_list(generated_function_list *functions);
