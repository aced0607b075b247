/* A siginfo has one of several forms, by its signal and its code. Their numbers are the same on
 * every architecture that we know. */
#include <signal.h>

#include "syscall/decoder.h"

#define CODE_OFFSET 8

/* For the codes that each signal has to itself. */
static const struct {
    int signal;
    enum structure_name form;
} own_forms[] = {
    {SIGCHLD, STRUCTURE_CHILD_SIGNAL}, {SIGSEGV, STRUCTURE_SEGV_SIGNAL},
    {SIGBUS, STRUCTURE_BUS_SIGNAL},    {SIGILL, STRUCTURE_ILL_SIGNAL},
    {SIGFPE, STRUCTURE_FPE_SIGNAL},    {SIGTRAP, STRUCTURE_TRAP_SIGNAL},
    {SIGSYS, STRUCTURE_FILTER_SIGNAL},
};

enum structure_name signal_info_form(const uint8_t *info)
{
    int signal = (int)load_u32(info, false), code = (int)load_u32(info + CODE_OFFSET, false);
    if (!signal || code >= SI_KERNEL)
        return STRUCTURE_PLAIN_SIGNAL;
    if (code == SI_USER || code == SI_TKILL)
        return STRUCTURE_SENT_SIGNAL;
    if (code < 0 && code != SI_SIGIO)
        return code == SI_TIMER ? STRUCTURE_TIMER_SIGNAL : STRUCTURE_QUEUED_SIGNAL;
    if (signal == SIGCHLD && code == CLD_EXITED)
        return STRUCTURE_EXIT_SIGNAL;
    for (size_t i = 0; code > 0 && i < ARRAY_SIZE(own_forms); i++) {
        if (own_forms[i].signal == signal)
            return own_forms[i].form;
    }
    return STRUCTURE_POLL_SIGNAL;
}

void syscall_decode_signal(struct bytes info, struct output *name, struct output *text)
{
    output_string(name, "SIG");
    syscall_decode_constants(CONSTANTS_SIGNAL, ARCH_NATIVE, load_u32(info.data, false), name);
    if (info.size < SIGNAL_INFO_SIZE || !syscall_count(ARCH_NATIVE))
        return;
    output_char(text, ' ');
    write_plain_structure(ARCH_NATIVE, signal_info_form(info.data), 1, info.data, text);
}
