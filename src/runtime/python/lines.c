#include "runtime/python/lines.h"

#include "base/cursor.h"

#define INSTRUCTION_SIZE 2
#define NO_LINE_STEP (-128)

/* What the first byte of an entry says of its line, from 3.11. Lower kinds keep the line. */
enum entry_kind {
    ENTRY_SAME_LINE = 10, /* and the next two kinds are one and two lines further */
    ENTRY_NO_COLUMNS = 13,
    ENTRY_LONG,
    ENTRY_NO_LINE,
};

/* In 3.9, a pair of steps leads to the start of a line. */
static uint32_t line_by_starts(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t start = 0; cursor_left(&table) >= 2;) {
        start += cursor_u8(&table);
        if (start > offset)
            break;
        line += (uint32_t)(int8_t)cursor_u8(&table);
    }
    return line;
}

/* In 3.10, a pair is the size of a stretch and the step to its line. */
static uint32_t line_by_stretches(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t end = 0; cursor_left(&table) >= 2;) {
        end += cursor_u8(&table);
        int8_t step = (int8_t)cursor_u8(&table);
        line += step == NO_LINE_STEP ? 0 : (uint32_t)step;
        if (offset < end)
            return step == NO_LINE_STEP ? 0 : line;
    }
    return 0;
}

static uint32_t signed_step(struct cursor *table)
{
    uint32_t value = 0;
    for (unsigned shift = 0, byte = 0x40; byte & 0x40 && shift < 32; shift += 6) {
        byte = cursor_u8(table);
        value |= (byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static uint32_t line_by_entries(struct cursor table, uint32_t line, uint64_t offset)
{
    for (uint64_t end = 0; cursor_left(&table);) {
        unsigned head = cursor_u8(&table), kind = head >> 3 & 15;
        end += (uint64_t)((head & 7) + 1) * INSTRUCTION_SIZE;
        if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
            line += signed_step(&table);
        else if (kind > ENTRY_SAME_LINE && kind < ENTRY_NO_COLUMNS)
            line += kind - ENTRY_SAME_LINE;
        if (offset < end)
            return kind == ENTRY_NO_LINE || table.failed ? 0 : line;
        /* Only the first byte of an entry has its top bit set. */
        while (cursor_left(&table) && *table.at < 0x80)
            table.at++;
    }
    return 0;
}

uint32_t python_line_at(unsigned minor, uint32_t first_line, struct bytes table, int32_t position)
{
    struct cursor cursor = cursor_make(table.data, table.size, false);
    if (position < 0)
        return first_line;
    if (minor == 9)
        return line_by_starts(cursor, first_line, (uint64_t)position);
    return minor == 10
               ? line_by_stretches(cursor, first_line, (uint64_t)position * INSTRUCTION_SIZE)
               : line_by_entries(cursor, first_line, (uint64_t)position);
}
