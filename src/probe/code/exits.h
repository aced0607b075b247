/* The instructions by which a function is left, found in its machine code. A probe on each of them
 * sees every return, and leaves the return address alone. */
#pragma once

#include "probe/code/body.h"

enum exit_kind {
    EXIT_RETURN,
    EXIT_TAIL_CALL, /* a jump to a function that returns in its stead */
    EXIT_LOOP,      /* a jump back to the entry, which then looks like another call */
};

struct function_exit {
    struct step step;
    enum exit_kind kind;
};

/* A zeroed one is empty. */
struct function_exits {
    /* Where a call is seen to begin: past a first instruction that takes no probe. In Go that is
     * past the check that may grow the stack and start over. */
    struct step entry;
    VECTOR(struct function_exit) list;
};

/* `start` is the function's link address, and `entry` the same or a later one at which its calls
 * are to be seen. Fails with the cause alone, unless every exit is sure to be an instruction.
 * `exits` needs its deinit even then. */
MUST_CHECK struct error *function_exits_find(struct probe_binary *binary, uint64_t start,
                                             uint64_t entry, struct function_exits *exits);
void function_exits_deinit(struct function_exits *exits);
