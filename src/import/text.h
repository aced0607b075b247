/* A piece of a line, which is not terminated. */
#pragma once

#include <string.h>

#include "base/common.h"

struct text {
    const char *data;
    size_t size;
};

static inline struct text text_between(const char *start, const char *end)
{
    return (struct text){start, (size_t)(end - start)};
}

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline const char *text_end(struct text text)
{
    return text.data + text.size;
}

static inline bool text_ends_with(struct text text, const char *suffix)
{
    size_t size = strlen(suffix);
    return text.size >= size && !memcmp(text_end(text) - size, suffix, size);
}

static inline bool text_is(struct text text, const char *string)
{
    return text.size == strlen(string) && text_ends_with(text, string);
}

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline struct text text_trim(struct text text)
{
    while (text.size && is_blank(text.data[text.size - 1]))
        text.size--;
    while (text.size && is_blank(*text.data))
        text = (struct text){text.data + 1, text.size - 1};
    return text;
}
