/* The lines of /proc/kallsyms, or of a copy of it. */
#pragma once

#include "base/text_lines.h"

#define RUNNING_KALLSYMS "/proc/kallsyms"

/* ADDRESS TYPE NAME, and for a module a tab and [MODULE]. The parts point into the text. */
struct kallsyms_line {
    uint64_t address; /* 0 if it is hidden from this user */
    int type;         /* nm's letter, in lower case */
    struct cursor name;
    struct cursor module; /* with its brackets; empty for the kernel itself */
    struct bytes whole;   /* with its newline */
};

/* Passes over damaged lines. It is inline because a report reads over 100,000 of them. */
static inline bool kallsyms_next_line(struct cursor *text, struct kallsyms_line *line)
{
    for (struct cursor rest; next_line(text, &rest);) {
        line->whole = (struct bytes){rest.at, cursor_left(&rest) + 1};
        line->address = line_hexadecimal(&rest);
        line->type = cursor_u8(&rest) | 32;
        cursor_u8(&rest);
        if (!cursor_left(&rest))
            continue;
        const uint8_t *tab = rest.end[-1] == ']' ? memchr(rest.at, '\t', cursor_left(&rest)) : NULL;
        line->name = (struct cursor){rest.at, tab ? tab : rest.end};
        line->module = (struct cursor){tab ? tab + 1 : rest.end, rest.end};
        return true;
    }
    return false;
}

static inline bool kallsyms_line_is_code(const struct kallsyms_line *line)
{
    return line->type == 't' || line->type == 'w';
}

/* These read only the start of the file, where _text is, which is far cheaper. */
bool kallsyms_early_address(const char *path, const char *name, uint64_t *address);
bool kallsyms_shows_addresses(const char *path);
/* The address of _text, or else of _stext, and which of the two it is. 0 if it is hidden. */
uint64_t kallsyms_text_start(const char *path, const char **name);
