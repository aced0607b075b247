#include "syscall/decode.h"

#include "base/escape.h"
#include "syscall/decoder.h"

/* These values are the same on every architecture that we know. */
#define CURRENT_DIRECTORY (-100)
#define COMMAND_SETFD 2
#define COMMAND_SETFL 4
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define FAMILY_NETLINK 16
#define LEVEL_SOCKET 1
#define LEVEL_TCP 6

#define ARGUMENT(index) (1u << (index))

/* The kernel ignores the arguments in `ignored`, which then hold whatever was in the registers,
 * when the bits `mask` of the argument `deciding` equal `value`. */
static const struct {
    const char *call;
    unsigned deciding;
    uint32_t mask, value;
    unsigned ignored;
} ignored_arguments[] = {
    {"open", 1, 020000100, 0, ARGUMENT(2)},                         /* no CREAT or TMPFILE */
    {"openat", 2, 020000100, 0, ARGUMENT(3)},                       /* the same */
    {"mmap", 3, 0x20, 0x20, ARGUMENT(4) | ARGUMENT(5)},             /* ANONYMOUS */
    {"mmap2", 3, 0x20, 0x20, ARGUMENT(4) | ARGUMENT(5)},            /* the same */
    {"mremap", 3, 6, 0, ARGUMENT(4)},                               /* no FIXED or DONTUNMAP */
    {"fcntl", 1, ~2u, 1, ARGUMENT(2)},                              /* GETFD, GETFL */
    {"fcntl64", 1, ~2u, 1, ARGUMENT(2)},                            /* the same */
    {"futex", 1, 0x7f, 0, ARGUMENT(4) | ARGUMENT(5)},               /* WAIT */
    {"futex", 1, 0x7f, 1, ARGUMENT(3) | ARGUMENT(4) | ARGUMENT(5)}, /* WAKE */
    {"futex", 1, 0x7e, 6, ARGUMENT(2) | ARGUMENT(4) | ARGUMENT(5)}, /* LOCK_PI, UNLOCK_PI */
    {"futex", 1, 0x7f, 9, ARGUMENT(4)},                             /* WAIT_BITSET */
    {"futex", 1, 0x7f, 10, ARGUMENT(3) | ARGUMENT(4)},              /* WAKE_BITSET */
    {"prctl", 0, ~0u, 15, ARGUMENT(2) | ARGUMENT(3) | ARGUMENT(4)}, /* SET_NAME */
};

static const struct syscall_argument raw_arguments[SYSCALL_MOST_ARGUMENTS] = {
    {"arg0", SYSCALL_HEX}, {"arg1", SYSCALL_HEX}, {"arg2", SYSCALL_HEX},
    {"arg3", SYSCALL_HEX}, {"arg4", SYSCALL_HEX}, {"arg5", SYSCALL_HEX},
};
static const struct syscall unknown_call = {NULL, raw_arguments, SYSCALL_MOST_ARGUMENTS,
                                            SYSCALL_LONG};

const struct syscall *syscall_of_event(const struct syscall_event *event)
{
    const struct syscall *call = syscall_find(event->arch, event->number);
    return call ? call : &unknown_call;
}

static bool zero_has_name(unsigned set)
{
    for (size_t i = 0; i < syscall_constants[set].count; i++) {
        if (!syscall_constants[set].rows[i].value)
            return true;
    }
    return false;
}

static struct syscall_argument named_by(enum constant_set set)
{
    return (struct syscall_argument){.kind = SYSCALL_CONSTANTS, .table = set};
}

/* Turns a kind that depends on an earlier argument into a plain one. */
static struct syscall_argument resolve(const struct syscall *call,
                                       const struct syscall_event *event, unsigned index)
{
    const struct syscall_argument number = {.kind = SYSCALL_INT}, hex = {.kind = SYSCALL_HEX};
    uint32_t first = (uint32_t)event->arguments[0], second = (uint32_t)event->arguments[1];
    switch (call->arguments[index].kind) {
    case SYSCALL_FCNTL_ARGUMENT:
        if (second == COMMAND_SETFD || second == COMMAND_SETFL)
            return named_by(second == COMMAND_SETFD ? CONSTANTS_FD_FLAGS : CONSTANTS_OPEN_FLAGS);
        return event->arguments[index] > INT32_MAX ? hex : number;
    case SYSCALL_PROTOCOL:
        if (first == FAMILY_NETLINK)
            return named_by(CONSTANTS_NETLINK_PROTOCOL);
        return first == FAMILY_INET || first == FAMILY_INET6 ? named_by(CONSTANTS_IP_PROTOCOL)
                                                             : number;
    case SYSCALL_SOCKET_OPTION:
        if (second == LEVEL_SOCKET || second == LEVEL_TCP)
            return named_by(second == LEVEL_TCP ? CONSTANTS_TCP_OPTIONS : CONSTANTS_SOCKET_OPTIONS);
        return number;
    default:
        return call->arguments[index];
    }
}

static uint64_t argument_value(const struct syscall_event *event, unsigned index)
{
    uint64_t value = event->arguments[index];
    return syscall_arch_is_32_bit(event->arch) ? (uint32_t)value : value;
}

static bool is_ignored(const struct syscall *call, const struct syscall_event *event,
                       unsigned index)
{
    for (size_t i = 0; call->name && i < ARRAY_SIZE(ignored_arguments); i++) {
        const __typeof__(*ignored_arguments) *rule = &ignored_arguments[i];
        if (rule->ignored & ARGUMENT(index) && *rule->call == *call->name &&
            (event->arguments[rule->deciding] & rule->mask) == rule->value &&
            !strcmp(rule->call, call->name))
            return true;
    }
    return false;
}

bool syscall_argument_is_shown(const struct syscall *call, const struct syscall_event *event,
                               unsigned index)
{
    if (!(event->entered || event->was_found) || is_ignored(call, event, index))
        return false;
    struct syscall_argument argument = resolve(call, event, index);
    uint64_t value = argument_value(event, index);
    switch (argument.is_pointer ? SYSCALL_HEX : argument.kind) {
    case SYSCALL_FD:
    case SYSCALL_HANDLER:
        return true;
    case SYSCALL_CONSTANTS:
        return (uint32_t)value || zero_has_name(argument.table);
    case SYSCALL_INT:
    case SYSCALL_UNSIGNED:
    case SYSCALL_HEX32:
    case SYSCALL_OCTAL:
    case SYSCALL_IOCTL_REQUEST:
        return (uint32_t)value;
    default:
        return value;
    }
}

void write_descriptor(int fd, struct piece path, struct output *output)
{
    if (fd == CURRENT_DIRECTORY) {
        output_string(output, "CWD");
        return;
    }
    output_signed(output, fd, 0);
    if (path.bytes.data) {
        output_string(output, path.head.is_cut ? "<..." : "<");
        escape_text_bytes(output, (const char *)path.bytes.data, path.bytes.size);
        output_char(output, '>');
    }
}

void syscall_decode_argument(const struct syscall *call, const struct syscall_event *event,
                             unsigned index, struct output *output)
{
    struct syscall_argument argument = resolve(call, event, index);
    uint64_t value = argument_value(event, index);
    if (argument.kind == SYSCALL_FD)
        write_descriptor((int)value, contents_find(event->contents, index), output);
    else if (!argument.is_pointer)
        write_value(event->arch, &argument, value, arch_word_size(event->arch), output);
    else if (!write_pointed(event, &argument, index, output))
        write_hex(value, output);
}

void syscall_decode_result(const struct syscall *call, const struct syscall_event *event,
                           struct output *output)
{
    int error = syscall_event_errno(event);
    if (!event->exited) {
        output_char(output, '?');
    } else if (error && errno_name(event->arch, error)) {
        output_string(output, "-1 ");
        output_string(output, errno_name(event->arch, error));
        output_string(output, " (");
        output_string(output, errno_text(event->arch, error));
        output_char(output, ')');
    } else if (error) {
        output_printf(output, "-1 E%d (Unknown error)", error);
    } else if (call->result == SYSCALL_HEX || call->result == SYSCALL_OCTAL) {
        write_value(event->arch, &(struct syscall_argument){.kind = call->result},
                    (uint64_t)event->result, sizeof event->result, output);
    } else if (call->result == SYSCALL_CONNECTION) {
        write_descriptor((int)event->result, contents_find(event->contents, COPY_RESULT), output);
    } else {
        output_signed(output, event->result, 0);
    }
}
