#include "capture/syscalls/ptrace/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#if defined(__x86_64__)

bool registers_read_call(pid_t tid, enum arch arch, struct returning_call *call)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, tid, NULL, &r) || (int32_t)r.orig_rax < 0)
        return false;
    if (syscall_arch_is_32_bit(arch))
        *call = (struct returning_call){.result = (int32_t)r.rax,
                                        .arguments = {r.rbx, r.rcx, r.rdx, r.rsi, r.rdi, r.rbp}};
    else
        *call = (struct returning_call){.result = (int64_t)r.rax,
                                        .arguments = {r.rdi, r.rsi, r.rdx, r.r10, r.r8, r.r9}};
    call->number = (int32_t)r.orig_rax;
    return true;
}

void registers_set_result(pid_t tid, int64_t result)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user, regs.rax), result);
}

#elif defined(__aarch64__)

static bool transfer(enum __ptrace_request what, pid_t tid, long set, void *data, size_t size)
{
    return !ptrace(what, tid, set, &(struct iovec){data, size});
}

bool registers_read_call(pid_t tid, enum arch arch, struct returning_call *call)
{
    struct user_regs_struct r;
    int number;
    if (syscall_arch_is_32_bit(arch) ||
        !transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r) ||
        !transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number) || number < 0)
        return false;
    call->number = number;
    call->result = (int64_t)r.regs[0];
    for (size_t i = 1; i < ARRAY_SIZE(call->arguments); i++)
        call->arguments[i] = r.regs[i];
    return true;
}

void registers_set_result(pid_t tid, int64_t result)
{
    struct user_regs_struct r;
    int number;
    if (!transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &r, sizeof r) ||
        !transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &number, sizeof number))
        return;
    /* By the stop for a signal, the kernel has forgotten the call and stepped back to repeat it. */
    r.pc += number < 0 ? 4 : 0;
    r.regs[0] = (uint64_t)result;
    transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, &r, sizeof r);
}

#else

bool registers_read_call(UNUSED pid_t tid, UNUSED enum arch arch,
                         UNUSED struct returning_call *call)
{
    return false;
}

void registers_set_result(UNUSED pid_t tid, UNUSED int64_t result)
{
}

#endif
