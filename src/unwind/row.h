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
    struct bytes section;
};

/* LEB128, of at most 10 bytes. */
static inline uint64_t read_leb128(struct cursor *cursor, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
        uint8_t byte = cursor_u8(cursor);
        value |= (uint64_t)(byte & 0x7f) << shift;
        shift += 7;
        if (!(byte & 0x80))
            return is_signed && byte & 0x40 && shift < 64 ? value | UINT64_MAX << shift : value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline uint64_t read_uleb128(struct cursor *cursor)
{
    return read_leb128(cursor, false);
}

/* In two's complement, so that arithmetic on hostile values wraps instead of overflowing. */
static inline uint64_t read_sleb128(struct cursor *cursor)
{
    return read_leb128(cursor, true);
}

static inline uint64_t read_word(struct cursor *cursor, unsigned word_size)
{
    return word_size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}
