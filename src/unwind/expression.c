#include "unwind/expression.h"

#include <dwarf.h>

enum {
    MOST_OPERATIONS = 256,
    MOST_VALUES = 32
};

struct evaluation {
    struct cursor code, whole;
    const struct frame_state *frame;
    const struct stack_copy *stack;
    enum step_result result; /* the first failure */
    unsigned count;
    uint64_t values[MOST_VALUES];
};

static uint64_t fail(struct evaluation *evaluation, enum step_result result)
{
    if (evaluation->result == STEP_TAKEN)
        evaluation->result = result;
    return 0;
}

static void push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->count == MOST_VALUES)
        fail(evaluation, STEP_INVALID);
    else
        evaluation->values[evaluation->count++] = value;
}

static uint64_t pop(struct evaluation *evaluation)
{
    return evaluation->count ? evaluation->values[--evaluation->count]
                             : fail(evaluation, STEP_INVALID);
}

static uint64_t peek(struct evaluation *evaluation, unsigned depth)
{
    return depth < evaluation->count ? evaluation->values[evaluation->count - 1 - depth]
                                     : fail(evaluation, STEP_INVALID);
}

static uint64_t register_plus_offset(struct evaluation *evaluation, uint64_t number)
{
    uint64_t value;
    if (frame_get(evaluation->frame, number, &value) != STEP_TAKEN)
        return fail(evaluation, STEP_UNKNOWN_REGISTER);
    return value + cursor_sleb128(&evaluation->code);
}

static uint64_t dereference(struct evaluation *evaluation, unsigned size)
{
    uint64_t value;
    if (!stack_read(evaluation->stack, pop(evaluation), &value))
        return fail(evaluation, STEP_OUTSIDE_COPY);
    return size < 8 ? value & ~(UINT64_MAX << size * 8) : value;
}

static uint64_t combine(struct evaluation *evaluation, uint8_t opcode)
{
    uint64_t right = pop(evaluation);
    uint64_t left = pop(evaluation);
    switch (opcode) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (!right)
            return fail(evaluation, STEP_INVALID);
        return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
    case DW_OP_mod:
        return right ? left % right : fail(evaluation, STEP_INVALID);
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)left >> MIN(right, 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        return fail(evaluation, STEP_INVALID);
    }
}

/* The operations that end by pushing one value. */
static uint64_t compute(struct evaluation *evaluation, uint8_t opcode)
{
    struct cursor *code = &evaluation->code;
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return (uint64_t)opcode - DW_OP_lit0;
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus_offset(evaluation, (uint64_t)opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return register_plus_offset(evaluation, cursor_uleb128(code));
    case DW_OP_const1u:
        return cursor_u8(code);
    case DW_OP_const1s:
        return (uint64_t)(int8_t)cursor_u8(code);
    case DW_OP_const2u:
        return cursor_u16(code);
    case DW_OP_const2s:
        return (uint64_t)(int16_t)cursor_u16(code);
    case DW_OP_const4u:
        return cursor_u32(code);
    case DW_OP_const4s:
        return (uint64_t)(int32_t)cursor_u32(code);
    case DW_OP_const8u:
    case DW_OP_const8s:
        return cursor_u64(code);
    case DW_OP_constu:
    case DW_OP_consts:
        return cursor_leb128(code, opcode == DW_OP_consts);
    case DW_OP_dup:
        return peek(evaluation, 0);
    case DW_OP_over:
        return peek(evaluation, 1);
    case DW_OP_pick:
        return peek(evaluation, cursor_u8(code));
    case DW_OP_deref:
        return dereference(evaluation, 8);
    case DW_OP_deref_size:
        return dereference(evaluation, cursor_u8(code));
    case DW_OP_plus_uconst:
        return pop(evaluation) + cursor_uleb128(code);
    case DW_OP_neg:
        return -pop(evaluation);
    case DW_OP_not:
        return ~pop(evaluation);
    case DW_OP_abs: {
        uint64_t value = pop(evaluation);
        return (int64_t)value < 0 ? -value : value;
    }
    default:
        return combine(evaluation, opcode);
    }
}

static void jump(struct evaluation *evaluation, bool is_taken)
{
    int16_t distance = (int16_t)cursor_u16(&evaluation->code);
    if (!is_taken || evaluation->code.failed)
        return;
    ptrdiff_t target = evaluation->code.at - evaluation->whole.at + distance;
    evaluation->code = evaluation->whole;
    cursor_take(&evaluation->code, (uint64_t)target);
}

/* Moves the top value beneath the next `depth`. */
static void sink(struct evaluation *evaluation, unsigned depth)
{
    if (evaluation->count <= depth) {
        fail(evaluation, STEP_INVALID);
        return;
    }
    uint64_t *lowest = &evaluation->values[evaluation->count - 1 - depth];
    uint64_t top = lowest[depth];
    memmove(lowest + 1, lowest, depth * sizeof *lowest);
    *lowest = top;
}

static void operate(struct evaluation *evaluation, uint8_t opcode)
{
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_drop:
        pop(evaluation);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        sink(evaluation, opcode == DW_OP_swap ? 1 : 2);
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        jump(evaluation, opcode == DW_OP_skip || pop(evaluation));
        break;
    default:
        push(evaluation, compute(evaluation, opcode));
    }
}

enum step_result expression_evaluate(struct cursor code, const struct frame_state *frame,
                                     const struct stack_copy *stack, const uint64_t *pushed,
                                     uint64_t *value)
{
    struct evaluation evaluation = {code, code, frame, stack, STEP_TAKEN};
    if (pushed)
        push(&evaluation, *pushed);
    for (int done = 0; cursor_left(&evaluation.code) && evaluation.result == STEP_TAKEN; done++) {
        if (done == MOST_OPERATIONS)
            return STEP_INVALID;
        operate(&evaluation, cursor_u8(&evaluation.code));
    }
    if (evaluation.code.failed)
        fail(&evaluation, STEP_INVALID);
    *value = stack->word_size == 8 ? pop(&evaluation) : (uint32_t)pop(&evaluation);
    return evaluation.result;
}
