/* One frame's registers over the copied stack, and the general step to its caller. */
#pragma once

#include "unwind/architecture.h"

enum step_result {
    STEP_TAKEN,
    STEP_OUTSIDE_COPY,
    STEP_UNKNOWN_REGISTER,
    STEP_INVALID,
};

struct stack_copy {
    struct bytes bytes;
    uint64_t address;
    unsigned word_size;
};

struct frame_state {
    uint64_t known; /* a bit for each of `values` */
    uint64_t values[ROW_REGISTERS];
};

static inline uint64_t register_bit(unsigned number)
{
    return UINT64_C(1) << number;
}

static inline enum step_result frame_get(const struct frame_state *frame, uint64_t number,
                                         uint64_t *value)
{
    if (number >= ROW_REGISTERS || !(frame->known & register_bit((unsigned)number)))
        return STEP_UNKNOWN_REGISTER;
    *value = frame->values[number];
    return STEP_TAKEN;
}

static inline void frame_set(struct frame_state *frame, unsigned number, uint64_t value)
{
    frame->values[number] = value;
    frame->known |= register_bit(number);
}

static ALWAYS_INLINE bool stack_read(const struct stack_copy *stack, uint64_t address,
                                     uint64_t *value)
{
    uint64_t at = address - stack->address;
    if (UNLIKELY(at >= stack->bytes.size || stack->bytes.size - at < stack->word_size))
        return false;
    const uint8_t *word = stack->bytes.data + at;
    *value = LIKELY(stack->word_size == 8) ? load_u64(word, false) : load_u32(word, false);
    return true;
}

/* Turns `frame` into its caller's by a row. On failure it is unchanged. */
enum step_result frame_step(struct frame_state *frame, const struct cfi_row *row,
                            const struct stack_copy *stack,
                            const struct architecture *architecture);
