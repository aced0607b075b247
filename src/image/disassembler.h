/* Machine code as text or as a flow of control, by Capstone, which is loaded when first needed. One
 * thread at a time for each disassembler. */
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

enum flow {
    FLOW_UNKNOWN, /* the bytes are no instruction */
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_JUMP,
    FLOW_BRANCH, /* a conditional jump */
    FLOW_COMPUTED_JUMP,
    FLOW_RETURN,
};

/* Registers have Capstone's numbers, and 0 is none. */
struct operand {
    enum {
        OPERAND_NONE,
        OPERAND_CONSTANT,
        OPERAND_REGISTER,
        OPERAND_MEMORY,
    } kind;
    unsigned base, index;
    /* The constant, or the displacement. Relative to the instruction pointer, it is given as a link
     * address without a base. */
    uint64_t value;
};

/* What an instruction does, as far as it takes to follow a function to its exits. */
struct step {
    uint64_t address, target; /* the latter of a jump or a branch */
    unsigned size;
    enum flow flow;
    unsigned condition; /* of a branch on x86's flags: its code, plus 1; else 0 */
    enum {
        OPERATION_OTHER,
        OPERATION_MOVE,
        OPERATION_ADD,     /* of something that is no constant */
        OPERATION_ADDRESS, /* takes that of `source` */
    } operation;
    unsigned written;      /* the register that it sets */
    struct operand source; /* of a computed jump, where it finds its target */
    bool changes_source;
    bool is_untracked; /* a jump that is marked as one through a compiler's own table */
    bool is_emulated;  /* the kernel need not single-step it under a probe */
    bool refuses_probes;
};

static inline bool step_jumps(const struct step *step)
{
    return step->flow == FLOW_JUMP || step->flow == FLOW_BRANCH;
}

struct disassembler;

/* `intel` picks that syntax for x86, instead of AT&T's. */
MUST_CHECK struct error *disassembler_create(enum arch arch, bool intel,
                                             struct disassembler **disassembler);
void disassembler_destroy(struct disassembler *disassembler);
DEFINE_DESTROYP(disassembler)

/* The instruction at the start of `bytes`, which are not empty. */
struct decoded disassembler_decode(struct disassembler *disassembler, struct bytes bytes,
                                   uint64_t address);
/* The same instruction's effects. The disassembler was created with `intel`. */
struct step disassembler_step(struct disassembler *disassembler, struct bytes bytes,
                              uint64_t address);
