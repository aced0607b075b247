#include "base/output.h"

#include <errno.h>
#include <stdio.h>

#include "base/digits.h"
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

void output_unsigned(struct output *output, uint64_t value, int width)
{
    put_decimal_before(claim_field(output, decimal_length(value), width, ' '), value);
}

void output_zero_padded(struct output *output, uint64_t value, int width)
{
    put_decimal_before(claim_field(output, decimal_length(value), width, '0'), value);
}

void output_signed(struct output *output, int64_t value, int width)
{
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    char *start = put_decimal_before(
        claim_field(output, decimal_length(size) + (value < 0), width, ' '), size);
    if (value < 0)
        start[-1] = '-';
}

void output_hex(struct output *output, uint64_t value, int width)
{
    int length = hex_length(value);
    char *end = put_hex(claim_field(output, length, width, ' ') - length, value);
    if (width < 0)
        memset(end, ' ', 16);
}

void output_percent(struct output *output, uint64_t part, uint64_t whole, int width)
{
    uint64_t hundredths = whole ? (uint64_t)(((unsigned __int128)part * 20000 / whole + 1) / 2) : 0;
    output_fixed(output, hundredths, 100, MAX(width - 4, 0), 2);
    output_char(output, '%');
}
