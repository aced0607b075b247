/* Where one version of V8 has what stint reads. The rest is the same in all that it knows. */
#pragma once

#include "runtime/runtime.h"

enum v8_type {
    V8_FUNCTION,
    V8_SHARED, /* what all closures of one function share */
    V8_SCOPE,
    V8_SCRIPT,
    V8_BYTECODE,
    V8_FEEDBACK,
    V8_CODE,
    V8_INSTRUCTIONS,
    V8_TYPE_COUNT,
};

/* The `facts` of a binary. */
struct v8_layout {
    uint16_t major, minor;
    uint16_t function_shared;
    uint16_t code_data, code_positions, code_size; /* members of a Code object */
    uint16_t instructions_start, instructions_alignment;
    uint16_t baseline_kind; /* the optimising compilers' follow it */
    uint16_t types[V8_TYPE_COUNT];
};

enum recognition v8_recognise(const struct elf_file *file, void *facts,
                              char version[LONGEST_VERSION]);
