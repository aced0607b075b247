#include "unwind/frame.h"

#include "unwind/expression.h"

struct step {
    const struct frame_state *frame;
    const struct cfi_row *row;
    const struct stack_copy *stack;
    uint64_t cfa;
};

static enum step_result evaluate(const struct step *step, int32_t place, const uint64_t *pushed,
                                 uint64_t *value)
{
    struct cursor cursor = cursor_make(step->row->section.data, step->row->section.size, false);
    cursor_take(&cursor, (uint64_t)place);
    struct cursor code = cursor_split(&cursor, cursor_uleb128(&cursor));
    return expression_evaluate(code, step->frame, step->stack, pushed, value);
}

static enum step_result find_cfa(struct step *step)
{
    if (step->row->cfa.is_expression)
        return evaluate(step, step->row->cfa.expression, NULL, &step->cfa);
    enum step_result result = frame_get(step->frame, step->row->cfa.base, &step->cfa);
    step->cfa += (uint64_t)step->row->cfa.offset;
    return result;
}

/* Compilers leave a rule in force after the epilogue has popped its register. The slot is then
 * below the copy or, where a realigning function finds it by the frame pointer, in some caller's
 * frame. */
static bool was_popped(const struct step *step, unsigned number, uint64_t slot)
{
    if (step->row->is_signal_frame || number == step->row->return_column)
        return false;
    return slot < step->stack->address ||
           (step->row->registers[number].kind == RECOVERY_AT_EXPRESSION && slot >= step->cfa &&
            !step->row->cfa.is_expression);
}

static enum step_result recover(const struct step *step, unsigned number, uint64_t *value)
{
    struct recovery recovery = step->row->registers[number];
    uint64_t slot = step->cfa + (uint64_t)recovery.value;
    switch (recovery.kind) {
    case RECOVERY_SAME:
        return frame_get(step->frame, number, value);
    case RECOVERY_UNDEFINED:
        return STEP_INVALID;
    case RECOVERY_IN_REGISTER:
        return frame_get(step->frame, (uint64_t)recovery.value, value);
    case RECOVERY_IS_OFFSET:
        *value = slot;
        return STEP_TAKEN;
    case RECOVERY_IS_EXPRESSION:
        return evaluate(step, recovery.value, &step->cfa, value);
    case RECOVERY_AT_EXPRESSION: {
        enum step_result result = evaluate(step, recovery.value, &step->cfa, &slot);
        if (result != STEP_TAKEN)
            return result;
        break;
    }
    case RECOVERY_AT_OFFSET:
        break;
    }
    if (was_popped(step, number, slot))
        return frame_get(step->frame, number, value);
    return stack_read(step->stack, slot, value) ? STEP_TAKEN : STEP_OUTSIDE_COPY;
}

enum step_result frame_step(struct frame_state *frame, const struct cfi_row *row,
                            const struct stack_copy *stack, const struct architecture *architecture)
{
    struct step step = {frame, row, stack, 0};
    uint64_t return_address = 0, value = 0;
    enum step_result result = find_cfa(&step);
    if (result == STEP_TAKEN)
        result = recover(&step, row->return_column, &return_address);
    if (result != STEP_TAKEN)
        return result;

    struct frame_state caller = {0};
    for (unsigned number = 0; number < architecture->instruction_pointer; number++)
        if (number != row->return_column && recover(&step, number, &value) == STEP_TAKEN)
            frame_set(&caller, number, value);
    unsigned stack_pointer = architecture->stack_pointer;
    if (row->registers[stack_pointer].kind == RECOVERY_SAME)
        frame_set(&caller, stack_pointer, step.cfa);
    if (!(caller.known & register_bit(stack_pointer)))
        return STEP_UNKNOWN_REGISTER;
    frame_set(&caller, architecture->instruction_pointer, return_address);

    /* A handler may run on another stack. A function that keeps its return address in a register,
     * as vfork does, may use no stack at all. */
    bool moved = return_address != frame->values[architecture->instruction_pointer];
    bool is_in_memory = row->registers[row->return_column].kind == RECOVERY_AT_OFFSET;
    uint64_t before = frame->values[stack_pointer], after = caller.values[stack_pointer];
    if (!row->is_signal_frame && !(after > before && (moved || is_in_memory)) &&
        !(after == before && moved))
        return STEP_INVALID;
    *frame = caller;
    return STEP_TAKEN;
}
