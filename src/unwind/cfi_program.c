/* Runs an entry's instructions as far as an address. */
#include "unwind/cfi_program.h"

#include <dwarf.h>

enum {
    MOST_PROGRAM_BYTES = 256 << 10,
    MOST_REMEMBERED = 16,
    OPERAND_BITS = 0x3f,
    NEGATE_RETURN_STATE_WITH_PC = 0x2c, /* arm64; newer than <dwarf.h> */
};

struct interpreter {
    const struct cfi_section *section;
    const struct cfi_entry *entry;
    struct cursor code; /* fails on any error */
    uint64_t location;
    struct cfi_row *row;
    struct cfi_row initial;
    unsigned remembered_count;
    struct cfi_row remembered[MOST_REMEMBERED];
};

static int32_t narrow(struct interpreter *interpreter, uint64_t value)
{
    if ((int64_t)value != (int32_t)value)
        cursor_fail(&interpreter->code);
    return (int32_t)value;
}

static uint64_t read_factored(struct interpreter *interpreter, bool is_signed)
{
    return cursor_leb128(&interpreter->code, is_signed) * interpreter->entry->data_alignment;
}

/* Steps over an expression and returns its place in the section. */
static uint64_t skip_expression(struct interpreter *interpreter)
{
    uint64_t place = (uint64_t)(interpreter->code.at - interpreter->section->region.bytes.data);
    cursor_take(&interpreter->code, cursor_uleb128(&interpreter->code));
    return place;
}

static void set_recovery(struct interpreter *interpreter, uint64_t number, enum recovery_kind kind,
                         uint64_t value)
{
    if (number < ROW_REGISTERS)
        interpreter->row->registers[number] = (struct recovery){kind, narrow(interpreter, value)};
}

static void restore(struct interpreter *interpreter, uint64_t number)
{
    if (number < ROW_REGISTERS)
        interpreter->row->registers[number] = interpreter->initial.registers[number];
}

/* The instructions whose first operand is the register that they describe. */
static void run_register_instruction(struct interpreter *interpreter, uint8_t opcode)
{
    uint64_t number = cursor_uleb128(&interpreter->code);
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_recovery(interpreter, number, RECOVERY_AT_OFFSET,
                     read_factored(interpreter, opcode == DW_CFA_offset_extended_sf));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        set_recovery(interpreter, number, RECOVERY_AT_OFFSET, -read_factored(interpreter, false));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        set_recovery(interpreter, number, RECOVERY_IS_OFFSET,
                     read_factored(interpreter, opcode == DW_CFA_val_offset_sf));
        break;
    case DW_CFA_restore_extended:
        restore(interpreter, number);
        break;
    case DW_CFA_undefined:
        set_recovery(interpreter, number, RECOVERY_UNDEFINED, 0);
        break;
    case DW_CFA_same_value:
        set_recovery(interpreter, number, RECOVERY_SAME, 0);
        break;
    case DW_CFA_register:
        set_recovery(interpreter, number, RECOVERY_IN_REGISTER, cursor_uleb128(&interpreter->code));
        break;
    case DW_CFA_expression:
        set_recovery(interpreter, number, RECOVERY_AT_EXPRESSION, skip_expression(interpreter));
        break;
    case DW_CFA_val_expression:
        set_recovery(interpreter, number, RECOVERY_IS_EXPRESSION, skip_expression(interpreter));
        break;
    default:
        cursor_fail(&interpreter->code);
    }
}

static void read_cfa_base(struct interpreter *interpreter)
{
    interpreter->row->cfa.base = (uint32_t)narrow(interpreter, cursor_uleb128(&interpreter->code));
    interpreter->row->cfa.is_expression = false;
}

static void read_cfa_offset(struct interpreter *interpreter, bool is_factored)
{
    interpreter->row->cfa.offset =
        narrow(interpreter,
               is_factored ? read_factored(interpreter, true) : cursor_uleb128(&interpreter->code));
}

static void advance(struct interpreter *interpreter, uint64_t steps)
{
    interpreter->location += steps * interpreter->entry->code_alignment;
}

static void run_extended_instruction(struct interpreter *interpreter, uint8_t opcode)
{
    struct cursor *code = &interpreter->code;
    switch (opcode) {
    case DW_CFA_nop:
    /* Signatures are cleared from every return address, so their state does not matter. */
    case DW_CFA_AARCH64_negate_ra_state:
    case NEGATE_RETURN_STATE_WITH_PC:
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(code);
        break;
    case DW_CFA_set_loc:
        interpreter->location =
            cfi_read_pointer(code, interpreter->entry->pointer_encoding, interpreter->section);
        break;
    case DW_CFA_advance_loc1:
        advance(interpreter, cursor_u8(code));
        break;
    case DW_CFA_advance_loc2:
        advance(interpreter, cursor_u16(code));
        break;
    case DW_CFA_advance_loc4:
        advance(interpreter, cursor_u32(code));
        break;
    case DW_CFA_remember_state:
        if (interpreter->remembered_count == MOST_REMEMBERED)
            cursor_fail(code);
        else
            interpreter->remembered[interpreter->remembered_count++] = *interpreter->row;
        break;
    case DW_CFA_restore_state:
        if (!interpreter->remembered_count)
            cursor_fail(code);
        else
            *interpreter->row = interpreter->remembered[--interpreter->remembered_count];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
        read_cfa_base(interpreter);
        read_cfa_offset(interpreter, opcode == DW_CFA_def_cfa_sf);
        break;
    case DW_CFA_def_cfa_register:
        read_cfa_base(interpreter);
        break;
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        read_cfa_offset(interpreter, opcode == DW_CFA_def_cfa_offset_sf);
        break;
    case DW_CFA_def_cfa_expression:
        interpreter->row->cfa.is_expression = true;
        interpreter->row->cfa.expression = narrow(interpreter, skip_expression(interpreter));
        break;
    default:
        run_register_instruction(interpreter, opcode);
    }
}

static bool run(struct interpreter *interpreter, struct cursor program, uint64_t address)
{
    if (cursor_left(&program) > MOST_PROGRAM_BYTES)
        return false;
    interpreter->code = program;
    while (cursor_left(&interpreter->code) && interpreter->location <= address) {
        uint8_t opcode = cursor_u8(&interpreter->code);
        uint8_t operand = opcode & OPERAND_BITS;
        switch (opcode - operand) {
        case DW_CFA_advance_loc:
            advance(interpreter, operand);
            break;
        case DW_CFA_offset:
            set_recovery(interpreter, operand, RECOVERY_AT_OFFSET,
                         read_factored(interpreter, false));
            break;
        case DW_CFA_restore:
            restore(interpreter, operand);
            break;
        default:
            run_extended_instruction(interpreter, opcode);
        }
    }
    return !interpreter->code.failed;
}

bool cfi_run_program(const struct cfi_section *section, const struct cfi_entry *entry,
                     uint64_t address, struct cfi_row *row)
{
    if (entry->return_column >= ROW_REGISTERS)
        return false;
    *row = (struct cfi_row){.cfa.base = ROW_REGISTERS,
                            .return_column = (uint32_t)entry->return_column,
                            .is_signal_frame = entry->is_signal_frame,
                            .is_last = address + 1 == entry->start + entry->size,
                            .section = section->region.bytes};
    /* An initializer would clear the remembered rows, which takes longer than most programs. */
    struct interpreter interpreter;
    interpreter.section = section;
    interpreter.entry = entry;
    interpreter.location = entry->start;
    interpreter.row = row;
    interpreter.initial = *row;
    interpreter.remembered_count = 0;
    if (!run(&interpreter, entry->common_program, address))
        return false;
    interpreter.initial = *row;
    return run(&interpreter, entry->program, address);
}
