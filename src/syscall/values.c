/* Writes the kinds that are one number or one string. */
#include <sys/wait.h>

#include "base/escape.h"
#include "syscall/decoder.h"

#define FILE_TYPE_BITS 0170000u
#define SIGNAL_COUNT 64

static bool constant_applies(const struct constant *constant, enum arch arch, uint32_t value)
{
    return (value & constant->mask) == constant->value && constant->arches & ARCH_BIT(arch);
}

void write_hex(uint64_t value, struct output *output)
{
    if (value)
        output_string(output, "0x");
    output_hex(output, value, 0);
}

void syscall_decode_constants(unsigned set, enum arch arch, uint32_t value, struct output *output)
{
    const struct constant_table *table = &syscall_constants[set];
    uint32_t named = 0;
    for (const struct constant *row = table->rows; row < table->rows + table->count; row++) {
        if (named & row->mask || !constant_applies(row, arch, value))
            continue;
        if (named)
            output_char(output, '|');
        output_string(output, row->name);
        named |= row->mask;
    }
    if (named && !(value & ~named))
        return;
    if (named)
        output_char(output, '|');
    /* In a set of plain values, such as signals, a small number reads best in decimal. */
    if (!named && table->rows->mask == UINT32_MAX && (int32_t)value < 256)
        output_signed(output, (int32_t)value, 0);
    else
        write_hex(value & ~named, output);
}

/* Each of `specials` is written as a backslash and the letter at its place in `letters`. */
static void write_quoted(struct bytes text, const char *specials, const char *letters,
                         struct output *output)
{
    const char *characters = (const char *)text.data;
    size_t written = 0;
    output_char(output, '"');
    for (size_t at = 0; at < text.size; at++) {
        const char *special = strchrnul(specials, characters[at]);
        if (!*special)
            continue;
        escape_text_bytes(output, characters + written, at - written);
        output_char(output, '\\');
        output_char(output, letters[special - specials]);
        written = at + 1;
    }
    escape_text_bytes(output, characters + written, text.size - written);
    output_char(output, '"');
}

void syscall_decode_string(struct bytes text, struct output *output)
{
    write_quoted(text, "\"\\", "\"\\", output);
}

void write_data(struct bytes data, struct output *output)
{
    write_quoted(data, "\"\\\n\r\t", "\"\\nrt", output);
}

static void write_file_mode(enum arch arch, uint32_t mode, struct output *output)
{
    if (mode & FILE_TYPE_BITS) {
        syscall_decode_constants(CONSTANTS_FILE_TYPE, arch, mode & FILE_TYPE_BITS, output);
        output_char(output, '|');
    }
    output_printf(output, "%#o", mode & ~FILE_TYPE_BITS);
}

static void write_wait_status(enum arch arch, int status, struct output *output)
{
    if (WIFEXITED(status)) {
        output_printf(output, "{ .exited: %d }", WEXITSTATUS(status));
        return;
    }
    if (WIFCONTINUED(status)) {
        output_string(output, "{ .continued }");
        return;
    }
    bool stopped = WIFSTOPPED(status);
    output_string(output, stopped ? "{ .stopped: " : "{ .killed: ");
    syscall_decode_constants(CONSTANTS_SIGNAL, arch,
                             (uint32_t)(stopped ? WSTOPSIG(status) : WTERMSIG(status)), output);
    if (status >> 16)
        output_printf(output, ", .event: %u", (unsigned)status >> 16);
    output_string(output, !stopped && WCOREDUMP(status) ? ", .core_dumped }" : " }");
}

/* A set that is nearly full is written as those that it lacks. */
static void write_signals(enum arch arch, uint64_t set, struct output *output)
{
    bool is_inverted = __builtin_popcountll(set) >= SIGNAL_COUNT * 2 / 3;
    output_string(output, is_inverted ? "~[" : "[");
    for (uint64_t left = is_inverted ? ~set : set; left;) {
        syscall_decode_constants(CONSTANTS_SIGNAL, arch, (uint32_t)__builtin_ctzll(left) + 1,
                                 output);
        left &= left - 1;
        output_string(output, left ? " " : "");
    }
    output_char(output, ']');
}

/* One without a name is written as the macro that makes it: direction, type, number and size. */
static void write_ioctl_request(enum arch arch, uint32_t request, struct output *output)
{
    static const char *const directions[] = {"NONE", "WRITE", "READ", "READ|WRITE"};
    const struct constant_table *table = &syscall_constants[CONSTANTS_IOCTL_COMMAND];
    for (size_t i = 0; i < table->count; i++) {
        if (constant_applies(&table->rows[i], arch, request)) {
            output_string(output, table->rows[i].name);
            return;
        }
    }
    uint32_t direction = request >> 30, size = request >> 16 & 0x3fff;
    if (arch == ARCH_PPC64) {
        direction = (direction >> 1 | direction << 1) & 3;
        size &= 0x1fff;
    }
    output_printf(output, "_IOC(%s, %#x, %#x, %#x)", directions[direction], request >> 8 & 0xff,
                  request & 0xff, size);
}

void write_value(enum arch arch, const struct syscall_argument *type, uint64_t value, size_t size,
                 struct output *output)
{
    switch (type->kind) {
    case SYSCALL_INT:
        output_signed(output, (int32_t)value, 0);
        break;
    case SYSCALL_LONG:
        output_signed(output, size < sizeof value ? (int32_t)value : (int64_t)value, 0);
        break;
    case SYSCALL_UNSIGNED:
        output_unsigned(output, (uint32_t)value, 0);
        break;
    case SYSCALL_LIMIT:
    case SYSCALL_SIZE:
        if (type->kind == SYSCALL_LIMIT && value == UINT64_MAX >> (64 - 8 * size))
            output_string(output, "INFINITY");
        else
            output_unsigned(output, value, 0);
        break;
    case SYSCALL_OCTAL:
        output_printf(output, "%#o", (uint32_t)value);
        break;
    case SYSCALL_CONSTANTS:
        syscall_decode_constants(type->table, arch, (uint32_t)value, output);
        break;
    case SYSCALL_FILE_MODE:
        write_file_mode(arch, (uint32_t)value, output);
        break;
    case SYSCALL_WAIT_STATUS:
        write_wait_status(arch, (int)value, output);
        break;
    case SYSCALL_SIGNALS:
        write_signals(arch, value, output);
        break;
    case SYSCALL_IOCTL_REQUEST:
        write_ioctl_request(arch, (uint32_t)value, output);
        break;
    default:
        if (type->kind == SYSCALL_HANDLER && value <= 1)
            output_string(output, value ? "IGN" : "DFL");
        else
            write_hex(type->kind == SYSCALL_HEX32 ? (uint32_t)value : value, output);
    }
}
