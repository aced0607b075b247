/* Numbers as text, for loops that keep their own place in a buffer. Each put_ function needs
 * DIGITS_ROOM bytes at `at`, may write to all of them, and gives the end of its number. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/common.h"

#define DIGITS_ROOM 24

static ALWAYS_INLINE int decimal_length(uint64_t value)
{
    static const uint64_t powers[] = {
        0u,
        10u,
        100u,
        1000u,
        10000u,
        100000u,
        1000000u,
        10000000u,
        100000000u,
        1000000000u,
        10000000000u,
        100000000000u,
        1000000000000u,
        10000000000000u,
        100000000000000u,
        1000000000000000u,
        10000000000000000u,
        100000000000000000u,
        1000000000000000000u,
        10000000000000000000u,
    };
    /* 1233 / 4096 is close to log10(2). */
    int guess = (64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + (value >= powers[guess]);
}

#define DECADE(tens)                                                                               \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

/* Gives the start. */
static ALWAYS_INLINE char *put_decimal_before(char *end, uint64_t value)
{
    static const char pairs[] = DECADE("0") DECADE("1") DECADE("2") DECADE("3") DECADE("4")
        DECADE("5") DECADE("6") DECADE("7") DECADE("8") DECADE("9");
    for (; value >= 100; value /= 100)
        memcpy(end -= 2, pairs + value % 100 * 2, 2);
    if (value >= 10)
        memcpy(end -= 2, pairs + value * 2, 2);
    else
        *--end = (char)('0' + value);
    return end;
}

static ALWAYS_INLINE char *put_unsigned(char *at, uint64_t value)
{
    if (value >= 1000) {
        char *end = at + decimal_length(value);
        put_decimal_before(end, value);
        return end;
    }
    /* Without a branch on the number of digits. */
    uint32_t small = (uint32_t)value, zeros = (small < 100) + (small < 10);
    uint32_t digits = (small / 100 | small / 10 % 10 << 8 | small % 10 << 16) + 0x303030;
    digits = htole32(digits >> 8 * zeros);
    memcpy(at, &digits, sizeof digits);
    return at + 3 - zeros;
}

static ALWAYS_INLINE char *put_signed(char *at, int64_t value)
{
    *at = '-';
    return put_unsigned(at + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* The last `count` digits, at most eight, with zeros in front. Each step halves every group of
 * digits at once. */
static ALWAYS_INLINE char *put_last_digits(char *at, uint32_t value, int count)
{
    uint64_t fours = value / 10000 % 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0xf000f000f000f;
    uint64_t digits = (tens | (twos - 10 * tens) << 8) + 0x3030303030303030;
    digits = htole64(digits >> 8 * (8 - count));
    memcpy(at, &digits, sizeof digits);
    return at + count;
}

static ALWAYS_INLINE int hex_length(uint64_t value)
{
    return (67 - __builtin_clzll(value | 1)) / 4;
}

static ALWAYS_INLINE char *put_hex(char *at, uint64_t value)
{
    typedef uint8_t eight_bytes __attribute__((vector_size(8)));
    typedef uint16_t eight_pairs __attribute__((vector_size(16)));
    typedef int8_t sixteen_digits __attribute__((vector_size(16)));
    int length = hex_length(value);
    eight_pairs pairs =
        __builtin_convertvector((eight_bytes)htobe64(value << (64 - 4 * length)), eight_pairs);
    pairs = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? pairs >> 4 | (pairs & 15) << 8
                                                      : pairs >> 4 << 8 | (pairs & 15);
    sixteen_digits digits = (sixteen_digits)pairs;
    digits += '0' + ((digits > 9) & ('a' - '0' - 10));
    memcpy(at, &digits, sizeof digits);
    return at + length;
}
