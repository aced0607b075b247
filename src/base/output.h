/* A write buffer, over a file descriptor or in memory. The first failed write is remembered and
 * returned by output_flush. Numbers never follow the locale. One thread at a time. */
#pragma once

#include <string.h>

#include "base/error.h"
#include "base/memory.h"

struct output {
    char *data;
    size_t size, capacity;
    int fd;           /* -1 keeps everything in `data` */
    const char *name; /* for errors; borrowed */
    int failure;      /* errno of the first failed write */
    bool truncates;   /* the file is emptied just before the first write */
    uint64_t flushed; /* bytes that have left `data` */
};

#define OUTPUT_MEMORY ((struct output){.fd = -1})
#define OUTPUT_FD(descriptor, text) ((struct output){.fd = (descriptor), .name = (text)})
#define OUTPUT_STDOUT OUTPUT_FD(1, "standard output")
#define OUTPUT_STDERR OUTPUT_FD(2, "standard error")
#define AUTO_OUTPUT CLEANUP(output_deinit)

/* Frees the buffer without flushing it or closing the descriptor. */
void output_deinit(struct output *output);
MUST_CHECK struct error *output_flush(struct output *output);
/* The contents of a memory output, terminated. Valid until the next write. */
const char *output_as_string(struct output *output);
/* The same, for the caller to free. The output is left empty. */
char *output_take_string(struct output *output);

/* The same as bytes, valid until the next write. */
static inline struct bytes output_contents(const struct output *output)
{
    return (struct bytes){(const uint8_t *)output->data, output->size};
}

void output_make_room(struct output *output, size_t size);
void output_bytes_slowly(struct output *output, const void *data, size_t size);

/* Room for `size` bytes. Add what you wrote to `output->size`. */
static inline char *output_reserve(struct output *output, size_t size)
{
    if (UNLIKELY(output->capacity - output->size <= size))
        output_make_room(output, size);
    return output->data + output->size;
}

static inline void output_bytes(struct output *output, const void *data, size_t size)
{
    if (UNLIKELY(output->capacity - output->size <= size)) {
        output_bytes_slowly(output, data, size);
    } else if (size) {
        memcpy(output->data + output->size, data, size);
        output->size += size;
    }
}

static inline void output_char(struct output *output, char character)
{
    *output_reserve(output, 1) = character;
    output->size++;
}

/* Verbatim: for our own words. Names from traced programs go through base/escape.h. */
static inline void output_string(struct output *output, const char *text)
{
    output_bytes(output, text, strlen(text));
}

/* Binary values in the machine's byte order. */
static inline void output_u16(struct output *output, uint16_t value)
{
    output_bytes(output, &value, sizeof value);
}

static inline void output_u32(struct output *output, uint32_t value)
{
    output_bytes(output, &value, sizeof value);
}

static inline void output_u64(struct output *output, uint64_t value)
{
    output_bytes(output, &value, sizeof value);
}

/* Seven bits to a byte, the lowest first. */
static inline void output_varint(struct output *output, uint64_t value)
{
    char *into = output_reserve(output, 10);
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        into[size++] = (char)(value | 0x80);
    into[size++] = (char)value;
    output->size += size;
}

/* The ending of a regular noun that follows this number. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Does nothing when `count` is not positive. */
void output_repeat(struct output *output, char character, long count);
PRINTF_LIKE(2, 3) void output_printf(struct output *output, const char *format, ...);

/* Digits, many times faster than output_printf. `width` pads with blanks on the left, or on the
 * right when negative; 0 is no padding. */
void output_unsigned(struct output *output, uint64_t value, int width);
void output_signed(struct output *output, int64_t value, int width);
void output_hex(struct output *output, uint64_t value, int width);
void output_zero_padded(struct output *output, uint64_t value, int width);
/* `value` in `unit`s, cut to `decimals` places: 1500 in units of 1000 is "1.50" with two. `unit` is
 * a power of ten with at least that many zeros. `width` is that of the part before the point. */
static inline void output_fixed(struct output *output, uint64_t value, uint64_t unit, int width,
                                int decimals)
{
    uint64_t step = unit;
    for (int i = 0; i < decimals; i++)
        step /= 10;
    output_unsigned(output, value / unit, width);
    output_char(output, '.');
    output_zero_padded(output, value % unit / step, decimals);
}

/* "12.34%", rounded to the nearest; 0.00% of nothing. */
void output_percent(struct output *output, uint64_t part, uint64_t whole, int width);
