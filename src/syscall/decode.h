/* Writes a call's arguments and result as text. Captured bytes may hold anything. */
#pragma once

#include "base/output.h"
#include "syscall/event.h"

/* The description of an event's call. An unknown one has no name, and six raw arguments. */
const struct syscall *syscall_of_event(const struct syscall_event *event);

/* False for a zero that has no name, and for an argument that the others make meaningless. */
bool syscall_argument_is_shown(const struct syscall *call, const struct syscall_event *event,
                               unsigned index);
void syscall_decode_argument(const struct syscall *call, const struct syscall_event *event,
                             unsigned index, struct output *output);
/* "3", "0x7f00", "-1 ENOENT (No such file or directory)", or "?" if the call did not end. */
void syscall_decode_result(const struct syscall *call, const struct syscall_event *event,
                           struct output *output);
/* "{ .family: INET, port: 80, addr: 127.0.0.1 }". */
void syscall_decode_sockaddr(struct bytes bytes, struct output *output);
/* "SIGSEGV" and " { .si_code: MAPERR, .si_addr: 0x10 }", from a siginfo of this machine. */
void syscall_decode_signal(struct bytes info, struct output *name, struct output *text);
/* "TCP:[127.0.0.1:37288->127.0.0.1:80]". It is not escaped. */
void syscall_decode_socket(const struct socket_facts *socket, struct output *output);
/* The names of a value in one of the sets of constants.txt, with "|" between them. */
void syscall_decode_constants(unsigned set, enum arch arch, uint32_t value, struct output *output);
/* Between double quotes, with the quote and the backslash escaped too. */
void syscall_decode_string(struct bytes text, struct output *output);
