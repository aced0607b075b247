/* The DWARF expressions of call-frame information. Memory is the copied stack alone. Limits: 256
 * operations, and 32 values at once. */
#pragma once

#include "unwind/frame.h"

/* `pushed`, unless it is NULL, is the first value on the expression's stack. */
enum step_result expression_evaluate(struct cursor code, const struct frame_state *frame,
                                     const struct stack_copy *stack, const uint64_t *pushed,
                                     uint64_t *value);
