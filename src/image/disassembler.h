/* Machine code as text, by Capstone, which is loaded when first needed. One thread at a time for
 * each disassembler. */
#pragma once

#include "image/code.h"

enum target_kind {
    TARGET_NONE,
    TARGET_JUMP,
    TARGET_CALL,
    TARGET_DATA, /* an operand that is relative to the instruction pointer */
};

struct decoded {
    size_t size; /* at least 1 */
    /* Valid until the next call. The mnemonic is NULL for an instruction that Capstone lacks. */
    const char *mnemonic, *operands;
    enum target_kind target_kind;
    uint64_t target; /* a link address */
};

struct disassembler;

/* `intel` picks that syntax for x86, instead of AT&T's. */
MUST_CHECK struct error *disassembler_create(enum arch arch, bool intel,
                                             struct disassembler **disassembler);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_DESTROYP(disassembler)

/* The instruction at the start of `bytes`, which are not empty. */
struct decoded disassembler_decode(struct disassembler *disassembler, struct bytes bytes,
                                   uint64_t address);
