/* The shape of an x86 instruction: enough to step over it, and to see what it does to the stack.
 * Capstone is optional and takes milliseconds to load, and every build must unwind. */
#pragma once

#include "base/common.h"

enum {
    X86_STACK_POINTER = 4,
    X86_FRAME_POINTER = 5,
    X86_NO_REGISTER = 16,
    /* Added to an opcode that follows 0x0f, and in place of one that has to do with vectors. */
    X86_ESCAPED = 0x100,
    X86_VECTOR = 0x200,
};

struct x86_instruction {
    size_t size;
    unsigned opcode;
    /* The two operands that a ModRM byte gives. `reg` may extend the opcode instead. `rm` is a
     * register, or with `is_memory` the base of an address that has no index. An opcode that holds
     * a register has it in `rm`. */
    unsigned reg, rm;
    bool is_memory;
    bool is_absolute; /* its address is a constant, or counts from the instruction */
    int64_t displacement, immediate;
};

/* False if it is cut short or unknown. */
bool x86_decode(struct bytes code, bool is_64_bit, struct x86_instruction *instruction);
