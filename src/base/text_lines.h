/* Reading the lines of kallsyms and perf maps, which need not be terminated strings. */
#pragma once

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

/* A hexadecimal number, with or without 0x, and the blanks after it; else fails the cursor. */
static inline uint64_t line_hexadecimal(struct cursor *line)
{
    const uint8_t *at = line->at, *end = line->end;
    if (end - at > 2 && at[0] == '0' && (at[1] | 32) == 'x')
        at += 2;
    const uint8_t *first = at;
    uint64_t value = 0;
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
