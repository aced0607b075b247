/* A row of a call-frame table: how to find the caller's registers at one address. Registers have
 * their DWARF numbers. */
#pragma once

#include "base/cursor.h"

/* The general registers of every architecture here. Rules for others are dropped. */
enum {
    ROW_REGISTERS = 33
};

enum recovery_kind {
    RECOVERY_SAME,
    RECOVERY_UNDEFINED,
    RECOVERY_AT_OFFSET,     /* saved at CFA + value */
    RECOVERY_IS_OFFSET,     /* equals CFA + value */
    RECOVERY_IN_REGISTER,   /* in the register numbered value */
    RECOVERY_AT_EXPRESSION, /* value is a place in the row's `section` */
    RECOVERY_IS_EXPRESSION,
};

struct recovery {
    enum recovery_kind kind;
    int32_t value;
};

struct cfi_row {
    /* The canonical frame address: the stack pointer before the call. */
    struct {
        bool is_expression;
        uint32_t base;
        int32_t offset, expression;
    } cfa;
    struct recovery registers[ROW_REGISTERS];
    uint32_t return_column; /* below ROW_REGISTERS */
    bool is_signal_frame;
    bool is_last; /* its address is the last that its entry covers */
    struct bytes section;
    /* The bytes of its function on either side of the address; 0 for a row that no table gave. */
    struct {
        uint64_t before, after;
    } function;
};

/* The row of a thread's or a coroutine's first frame. */
static inline struct cfi_row root_row(uint32_t return_column)
{
    struct cfi_row row = {.return_column = return_column};
    row.registers[return_column].kind = RECOVERY_UNDEFINED;
    return row;
}
