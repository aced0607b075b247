/* Reading the lines of kallsyms and perf maps, which need not be terminated strings. */
#pragma once

#include <endian.h>

#include "base/cursor.h"

/* The next line without its newline. An unfinished last line is left in `text`. */
static inline bool next_line(struct cursor *text, struct cursor *line)
{
    const uint8_t *end = memchr(text->at, '\n', cursor_left(text));
    if (!end)
        return false;
    *line = (struct cursor){text->at, end};
    text->at = end + 1;
    return true;
}

/* Sixteen digits at once, as each line of kallsyms has. False if one of them is something else. */
static inline bool sixteen_hex_digits(const uint8_t *at, uint64_t *value)
{
    typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));
    typedef uint16_t eight_pairs __attribute__((vector_size(16)));
    typedef uint8_t eight_bytes __attribute__((vector_size(8)));
    sixteen_bytes text;
    memcpy(&text, at, sizeof text);
    sixteen_bytes is_letter = (sixteen_bytes)((text | 32) - 'a' < 6);
    sixteen_bytes is_bad = ~(is_letter | (sixteen_bytes)(text - '0' < 10));
    eight_pairs pairs = (eight_pairs)((text & 15) + (is_letter & 9));
    pairs =
        __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? pairs << 4 | pairs >> 8 : pairs | pairs >> 4;
    *value = be64toh((uint64_t) __builtin_convertvector(pairs, eight_bytes));
    uint64_t halves[2];
    memcpy(halves, &is_bad, sizeof halves);
    return !(halves[0] | halves[1]);
}

/* A hexadecimal number, with or without 0x, and the blanks after it; else fails the cursor. */
static inline uint64_t line_hexadecimal(struct cursor *line)
{
    const uint8_t *at = line->at, *end = line->end;
    if (end - at > 2 && at[0] == '0' && (at[1] | 32) == 'x')
        at += 2;
    const uint8_t *first = at;
    uint64_t value = 0;
    if (end - at >= 16 && sixteen_hex_digits(at, &value))
        at += 16;
    else
        value = 0;
    bool bad = false;
    for (; at<end && * at> ' '; at++) {
        bad |= ((uint8_t)(*at - '0') > 9) & ((uint8_t)((*at | 32) - 'a') > 5);
        value = value << 4 | (uint64_t)((*at & 15) + (*at >> 6) * 9);
    }
    bad |= at == first || at - first > 16 || at == end;
    while (at < end && (*at == ' ' || *at == '\t'))
        at++;
    line->at = at;
    if (bad)
        cursor_fail(line);
    return value;
}
