/* The instructions of one function, with the parts that the compiler moved elsewhere. */
#pragma once

#include "image/disassembler.h"
#include "probe/code/binary.h"

/* It borrows the binary. */
struct body {
    struct probe_binary *binary;
    struct disassembler *disassembler;
    uint64_t start;
    uint64_t size;             /* of all its parts */
    interval_list parts;       /* of link addresses */
    VECTOR(struct step) steps; /* by address */
};

/* Reads the function at a link address. `body` needs its deinit even after a failure, whose message
 * has only the cause. */
MUST_CHECK struct error *body_read(struct body *body, struct probe_binary *binary, uint64_t start);
void body_deinit(struct body *body);

bool body_holds(const struct body *body, uint64_t address);
/* The instruction that starts at an address, else NULL. */
const struct step *body_step_at(const struct body *body, uint64_t address);
/* Whether unwind tables say that the function has more on the stack there than at its start. */
bool body_has_frame_at(const struct body *body, uint64_t address);
