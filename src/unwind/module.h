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
    RULE_MISSING, /* no table has it */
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
/* The bytes from an offset to the end of its segment. */
struct bytes module_code(struct unwind_module *module, uint64_t offset);
/* Whether the byte at `offset` can be the last of a call. True if the code is not at hand. */
bool module_ends_call(struct unwind_module *module, uint64_t offset);
/* For an offset whose rule is missing, the one that its instructions imply, or else RULE_MISSING.
 * It is a guess until the return address that it leads to has been checked. */
struct rule module_read_rule(struct unwind_module *module, enum arch arch, uint64_t offset,
                             bool is_return);
/* A file for another architecture has no rules. */
struct rule module_compile_rule(struct unwind_module *module, enum arch arch, uint64_t offset,
                                bool is_return);
