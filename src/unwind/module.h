/* The rules of a module, for the walker. Safe across threads. */
#pragma once

#include "unwind/row.h"
#include "unwind/unwind.h"

enum rule_kind {
    RULE_FROM_STACK_POINTER, /* the CFA is a register plus `cfa_offset` */
    RULE_FROM_FRAME_POINTER,
    RULE_NEEDS_ROW, /* anything else: expressions, other registers */
    RULE_SIGNAL,    /* the kernel's frame under a handler, which needs its row too */
    RULE_ROOT,
    RULE_MISSING,
};

/* A row cut down to the three registers that nearly every step needs. */
struct rule {
    enum rule_kind kind;
    int32_t cfa_offset;
    /* Slots, relative to the CFA; 0 while the value is still in its register. */
    int32_t return_offset, frame_pointer_offset;
};

/* `offset` is in the file. With `is_return` it is the last byte of a call, and without it the start
 * of an instruction. */
bool module_find_row(struct unwind_module *module, uint64_t offset, bool is_return,
                     struct cfi_row *row);
/* A file for another architecture, such as our own vDSO for a 32-bit process, has no rules. */
struct rule module_compile_rule(struct unwind_module *module, enum arch arch, uint64_t offset,
                                bool is_return);
