/* Numbers and lists as people type them. Each parser takes the whole string or fails. */
#pragma once

#include <ctype.h>

#include "base/vector.h"

/* Decimal, or hexadecimal after 0x. */
bool parse_unsigned(const char *text, uint64_t *value);
bool parse_signed(const char *text, int64_t *value);
/* Finite and not negative. */
bool parse_decimal(const char *text, double *value);
/* A decimal fraction times `unit`, exactly: "1.5" with NS_PER_MS is 1500000. */
bool parse_scaled(const char *text, uint64_t unit, uint64_t *value);
/* Bytes, with an optional B, K, M, G or T. */
bool parse_size(const char *text, uint64_t *value);
/* Nanoseconds, with an optional ns, us, ms, s, m, h or d; else in `default_unit`. */
bool parse_duration(const char *text, uint64_t default_unit, uint64_t *value);
/* yes, no, true, false, on, off, 1 or 0, in any letter case. */
bool parse_boolean(const char *text, bool *value);
/* Adds "0-3,8" to the list, which ends sorted and without repeats. */
bool parse_int_ranges(const char *text, int_list *list);

/* Of a name in C. */
static inline bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

/* The rest of `text` if it starts with `prefix`, else NULL. */
const char *after_prefix(const char *text, const char *prefix);
bool ends_with(const char *text, const char *suffix);
