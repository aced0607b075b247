/* Parses the text of one tracepoint's "format" file. Private to this folder. */
#pragma once

#include "base/arena.h"
#include "tracepoint/format.h"

struct c_integer_type {
    uint8_t size; /* 0 for what is not known to be an integer */
    bool is_signed;
};

/* The integer type that a declaration such as "const unsigned long" or "u16" names. */
struct c_integer_type c_integer_type(const char *text, size_t length, unsigned long_size);

/* What the formats of one recording machine share. Complete before any of them is handed out. */
struct trace_origin {
    unsigned long_size;
    bool swap;
    VECTOR(struct trace_string) strings; /* ascending */
};

/* A constant string in the kernel's memory. */
struct trace_string {
    uint64_t address;
    const char *text;
};

/* Fills in `format` but for its system and printer. All results live in `arena`. */
MUST_CHECK struct error *format_text_parse(struct bytes text, const struct trace_origin *origin,
                                           struct arena *arena, struct trace_format *format,
                                           const char **print_format);
