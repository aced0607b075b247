/* The one bounds-checked reader of binary input. A read past the end gives zero, empties the cursor
 * and sets `failed`, so a parser reads a whole structure and checks once. */
#pragma once

#include <string.h>

#include "base/common.h"

struct cursor {
    const uint8_t *at, *end;
    bool swap; /* the input has the other byte order */
    bool failed;
};

#define DEFINE_LOAD(bits)                                                                          \
    static inline uint##bits##_t load_u##bits(const void *data, bool swap)                         \
    {                                                                                              \
        uint##bits##_t value;                                                                      \
        memcpy(&value, data, sizeof value);                                                        \
        return UNLIKELY(swap) ? __builtin_bswap##bits(value) : value;                              \
    }

/* load_u16, load_u32, load_u64: unaligned and unchecked, for places already known to be inside. */
DEFINE_LOAD(16)
DEFINE_LOAD(32)
DEFINE_LOAD(64)

static inline struct cursor cursor_make(const void *data, size_t size, bool swap)
{
    const uint8_t *start = data ? (const uint8_t *)data : (const uint8_t *)"";
    return (struct cursor){start, start + size, swap, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns their start, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(cursor))) {
        cursor_fail(cursor);
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* The next `size` bytes as a cursor of their own, which has failed if they are not all there. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    struct cursor part = cursor_make(start, start ? size : 0, cursor->swap);
    part.failed = !start;
    return part;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *data = cursor_take(cursor, 1);
    return data ? *data : 0;
}

#define DEFINE_CURSOR_READ(bits)                                                                   \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                             \
    {                                                                                              \
        const uint8_t *data = cursor_take(cursor, (bits) / 8);                                     \
        return LIKELY(data) ? load_u##bits(data, cursor->swap) : 0;                                \
    }

/* cursor_u16, cursor_u32, cursor_u64 */
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

/* A terminated string inside the input; "" if the terminator is missing. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    const uint8_t *terminator = memchr(start, 0, cursor_left(cursor));
    if (!terminator) {
        cursor_fail(cursor);
        return "";
    }
    cursor->at = terminator + 1;
    return (const char *)start;
}

/* LEB128, of at most 10 bytes. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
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

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, false);
}

/* In two's complement, so that arithmetic on hostile values wraps instead of overflowing. */
static inline uint64_t cursor_sleb128(struct cursor *cursor)
{
    return cursor_leb128(cursor, true);
}

static inline uint64_t cursor_word(struct cursor *cursor, unsigned word_size)
{
    return word_size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}
