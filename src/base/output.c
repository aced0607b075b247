#include "base/output.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>

#include "base/file.h"

#define FILE_BUFFER_SIZE ((size_t)128 << 10)

void output_deinit(struct output *output)
{
    free(output->data);
    output->data = NULL;
    output->size = output->capacity = 0;
}

static void write_out(struct output *output, const void *data, size_t size)
{
    if (output->truncates && ftruncate(output->fd, 0))
        output->failure = errno;
    output->truncates = false;
    if (!output->failure)
        output->failure = write_fully(output->fd, data, size);
    output->flushed += size;
}

static void drain(struct output *output)
{
    write_out(output, output->data, output->size);
    output->size = 0;
}

struct error *output_flush(struct output *output)
{
    if (output->fd >= 0)
        drain(output);
    return output->failure ? error_system(output->failure, "cannot write to %s", output->name)
                           : NULL;
}

void output_make_room(struct output *output, size_t size)
{
    if (output->fd >= 0)
        drain(output);
    if (output->capacity - output->size > size)
        return;
    size_t usual = output->fd >= 0 ? FILE_BUFFER_SIZE : MAX(output->capacity * 2, 128);
    output->capacity = MAX(usual, output->size + size + 1);
    output->data = xreallocarray(output->data, output->capacity, 1);
}

void output_bytes_slowly(struct output *output, const void *data, size_t size)
{
    if (output->fd >= 0 && size >= FILE_BUFFER_SIZE / 2) {
        drain(output);
        write_out(output, data, size);
    } else if (size) {
        memcpy(output_reserve(output, size), data, size);
        output->size += size;
    }
}

const char *output_as_string(struct output *output)
{
    *output_reserve(output, 1) = '\0';
    return output->data;
}

char *output_take_string(struct output *output)
{
    output_as_string(output);
    output->size = output->capacity = 0;
    return TAKE(output->data);
}

void output_repeat(struct output *output, char character, long count)
{
    if (count <= 0)
        return;
    memset(output_reserve(output, (size_t)count), character, (size_t)count);
    output->size += (size_t)count;
}

void output_printf(struct output *output, const char *format, ...)
{
    for (size_t room = 100;;) {
        char *at = output_reserve(output, room);
        room = output->capacity - output->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(at, room, format, arguments);
        va_end(arguments);
        if (length < 0)
            return;
        if ((size_t)length < room) {
            output->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

/* Claims a padded field for `length` characters, and returns where they end. */
static ALWAYS_INLINE char *claim_field(struct output *output, int length, int width, char padding)
{
    size_t field = (size_t)MAX(abs(width), length);
    char *at = output_reserve(output, field + 32);
    /* A fill of fixed size is a few stores, where one of the exact size is a call. */
    if (LIKELY(field <= 32))
        memset(at, padding, 32);
    else
        memset(at, padding, field);
    output->size += field;
    return at + (width < 0 ? (size_t)length : field);
}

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

static ALWAYS_INLINE char *put_decimal(char *end, uint64_t value)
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

void output_unsigned(struct output *output, uint64_t value, int width)
{
    put_decimal(claim_field(output, decimal_length(value), width, ' '), value);
}

void output_zero_padded(struct output *output, uint64_t value, int width)
{
    put_decimal(claim_field(output, decimal_length(value), width, '0'), value);
}

/* Below 1000, without a branch on the number of digits. */
static ALWAYS_INLINE void put_small_decimal(struct output *output, uint32_t value)
{
    uint32_t zeros = (value < 100) + (value < 10);
    uint32_t digits = (value / 100 | value / 10 % 10 << 8 | value % 10 << 16) + 0x303030;
    digits = htole32(digits >> 8 * zeros);
    memcpy(output_reserve(output, sizeof digits), &digits, sizeof digits);
    output->size += 3 - zeros;
}

void output_signed(struct output *output, int64_t value, int width)
{
    /* Most are a system call's number or its result. */
    if (!width && (uint64_t)value < 1000) {
        put_small_decimal(output, (uint32_t)value);
        return;
    }
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    char *start =
        put_decimal(claim_field(output, decimal_length(size) + (value < 0), width, ' '), size);
    if (value < 0)
        start[-1] = '-';
}

/* All sixteen digits at once. */
static ALWAYS_INLINE void put_hex_digits(char *at, uint64_t value)
{
    typedef uint8_t eight_bytes __attribute__((vector_size(8)));
    typedef uint16_t eight_pairs __attribute__((vector_size(16)));
    typedef int8_t sixteen_digits __attribute__((vector_size(16)));
    eight_pairs pairs = __builtin_convertvector((eight_bytes)htobe64(value), eight_pairs);
    pairs = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? pairs >> 4 | (pairs & 15) << 8
                                                      : pairs >> 4 << 8 | (pairs & 15);
    sixteen_digits digits = (sixteen_digits)pairs;
    digits += '0' + ((digits > 9) & ('a' - '0' - 10));
    memcpy(at, &digits, sizeof digits);
}

void output_hex(struct output *output, uint64_t value, int width)
{
    int length = (67 - __builtin_clzll(value | 1)) / 4;
    char *end = LIKELY(!width) ? output_reserve(output, 16) + length
                               : claim_field(output, length, width, ' ');
    output->size += width ? 0 : (size_t)length;
    put_hex_digits(end - length, value << (64 - 4 * length));
    if (width < 0)
        memset(end, ' ', 16);
}

void output_percent(struct output *output, uint64_t part, uint64_t whole, int width)
{
    uint64_t hundredths = whole ? (uint64_t)(((unsigned __int128)part * 20000 / whole + 1) / 2) : 0;
    output_fixed(output, hundredths, 100, MAX(width - 4, 0), 2);
    output_char(output, '%');
}
