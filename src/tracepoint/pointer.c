/* The kernel's extensions of %p. */
#include <arpa/inet.h>

#include "base/escape.h"
#include "tracepoint/expression.h"
#include "tracepoint/tracing_data.h"

/* The numbers of the recording kernel, which are the same on every Linux. */
enum {
    FAMILY_INET = 2,
    FAMILY_INET6 = 10
};

static bool bit_is_set(struct bytes bitmap, size_t bit, const struct trace_origin *origin)
{
    bool big_endian = origin->swap != TRACING_DATA_BIG_ENDIAN;
    size_t byte = bit / 8 ^ (big_endian ? origin->long_size - 1 : 0);
    return byte < bitmap.size && bitmap.data[byte] >> bit % 8 & 1;
}

static void print_bit_list(struct bytes bitmap, size_t bits, const struct trace_origin *origin,
                           struct output *output)
{
    const char *separator = "";
    for (size_t bit = 0; bit < bits; bit++) {
        if (!bit_is_set(bitmap, bit, origin))
            continue;
        size_t first = bit;
        while (bit + 1 < bits && bit_is_set(bitmap, bit + 1, origin))
            bit++;
        output_string(output, separator);
        output_unsigned(output, first, 0);
        if (bit > first) {
            output_char(output, '-');
            output_unsigned(output, bit, 0);
        }
        separator = ",";
    }
}

void bitmap_print(struct bytes bitmap, size_t bits, bool as_list, const struct trace_origin *origin,
                  struct output *output)
{
    bits = MIN(bits, bitmap.size * 8);
    if (as_list) {
        print_bit_list(bitmap, bits, origin, output);
        return;
    }
    for (size_t digit = (bits + 3) / 4; digit--;) {
        unsigned value = 0;
        for (unsigned i = 0; i < 4; i++)
            value |= (unsigned)bit_is_set(bitmap, digit * 4 + i, origin) << i;
        output_hex(output, value, 0);
        if (digit && digit % 8 == 0)
            output_char(output, ',');
    }
}

static void print_byte(uint8_t byte, bool upper, struct output *output)
{
    const char *digits = upper ? "0123456789ABCDEF" : "0123456789abcdef";
    output_char(output, digits[byte >> 4]);
    output_char(output, digits[byte & 15]);
}

static void print_ipv4(const uint8_t *address, bool padded, bool reversed, struct output *output)
{
    for (size_t i = 0; i < 4; i++) {
        output_string(output, i ? "." : "");
        output_zero_padded(output, address[reversed ? 3 - i : i], padded ? 3 : 1);
    }
}

static void print_ipv6(const uint8_t *address, const char *variant, struct output *output)
{
    char text[INET6_ADDRSTRLEN];
    if (variant[0] == 'I' && strchr(variant, 'c') &&
        inet_ntop(AF_INET6, address, text, sizeof text)) {
        output_string(output, text);
        return;
    }
    for (size_t i = 0; i < 16; i++) {
        output_string(output, i && i % 2 == 0 && variant[0] == 'I' ? ":" : "");
        print_byte(address[i], false, output);
    }
}

static bool print_socket_address(const char *variant, struct bytes bytes, bool swap,
                                 struct output *output)
{
    unsigned family = bytes.size >= 8 ? load_u16(bytes.data, swap) : 0;
    bool with_port = strchr(variant, 'p');
    if (family == FAMILY_INET) {
        print_ipv4(bytes.data + 4, variant[0] == 'i', false, output);
    } else if (family == FAMILY_INET6 && bytes.size >= 24) {
        output_string(output, with_port ? "[" : "");
        print_ipv6(bytes.data + 8, variant, output);
        output_string(output, with_port ? "]" : "");
    } else {
        return false;
    }
    if (with_port) {
        output_char(output, ':');
        output_unsigned(output, (unsigned)bytes.data[2] << 8 | bytes.data[3], 0);
    }
    return true;
}

static bool print_network_address(const char *variant, struct bytes bytes, bool swap,
                                  struct output *output)
{
    if (variant[1] == '4' && bytes.size >= 4) {
        bool little_endian = swap == TRACING_DATA_BIG_ENDIAN;
        bool reversed = variant[2] == 'l' || (variant[2] == 'h' && little_endian);
        print_ipv4(bytes.data, variant[0] == 'i', reversed, output);
        return true;
    }
    if (variant[1] == '6' && bytes.size >= 16) {
        print_ipv6(bytes.data, variant, output);
        return true;
    }
    return variant[1] == 'S' && print_socket_address(variant, bytes, swap, output);
}

static void print_mac(const char *variant, const uint8_t *address, struct output *output)
{
    for (size_t i = 0; i < 6; i++) {
        if (i && variant[0] == 'M')
            output_char(output, variant[1] == 'F' ? '-' : ':');
        print_byte(address[variant[1] == 'R' ? 5 - i : i], false, output);
    }
}

static void print_uuid(char style, const uint8_t *uuid, struct output *output)
{
    static const uint8_t little_endian[8] = {3, 2, 1, 0, 5, 4, 7, 6};
    for (size_t i = 0; i < 16; i++) {
        if (i >= 4 && i <= 10 && i % 2 == 0)
            output_char(output, '-');
        size_t index = i < 8 && (style == 'l' || style == 'L') ? little_endian[i] : i;
        print_byte(uuid[index], style == 'B' || style == 'L', output);
    }
}

static void print_buffer(char style, struct bytes bytes, struct output *output)
{
    const char *separator = style == 'C' ? ":" : style == 'D' ? "-" : style == 'N' ? "" : " ";
    for (size_t i = 0; i < bytes.size; i++) {
        output_string(output, i ? separator : "");
        print_byte(bytes.data[i], false, output);
    }
}

/* What a variant does not explain prints as plain bytes. */
static void print_pointed_to(const char *variant, struct bytes bytes, size_t width,
                             const struct trace_origin *origin, struct output *output)
{
    char letter = variant[0];
    if ((letter == 'I' || letter == 'i') &&
        print_network_address(variant, bytes, origin->swap, output))
        return;
    if ((letter == 'M' || letter == 'm') && bytes.size >= 6)
        print_mac(variant, bytes.data, output);
    else if (letter == 'U' && bytes.size >= 16)
        print_uuid(variant[1], bytes.data, output);
    else if (letter == 'b')
        bitmap_print(bytes, width, variant[1] == 'l', origin, output);
    else if (letter == 'h')
        print_buffer(variant[1], (struct bytes){bytes.data, MIN(bytes.size, MAX(width, 1))},
                     output);
    else if (letter == 'a' && (bytes.size == 4 || bytes.size == 8))
        output_printf(output, "0x%0*" PRIx64, (int)bytes.size * 2,
                      bytes.size == 8 ? load_u64(bytes.data, origin->swap)
                                      : load_u32(bytes.data, origin->swap));
    else
        print_buffer('N', bytes, output);
}

void pointer_print(const char *variant, const struct expression *argument, size_t width,
                   const struct evaluation *event, struct output *output)
{
    struct bytes bytes = expression_bytes(argument, event);
    if (bytes.size || argument->kind == EXPRESSION_CONTENTS) {
        print_pointed_to(variant, bytes, width, event->origin, output);
        return;
    }
    uint64_t address = integer_convert(expression_number(argument, event),
                                       (struct c_integer_type){(uint8_t)event->origin->long_size});
    bool symbolic = variant[0] && strchr("sSfFB", variant[0]);
    uint64_t offset = 0;
    const char *name = symbolic && event->symbolizer
                           ? event->symbolizer->find(event->symbolizer->context, address, &offset)
                           : NULL;
    if (!name) {
        output_string(output, address ? "0x" : "(nil)");
        if (address)
            output_hex(output, address, 0);
        return;
    }
    escape_text(output, name);
    if (variant[0] != 's' && variant[0] != 'f') {
        output_string(output, "+0x");
        output_hex(output, offset, 0);
    }
}
