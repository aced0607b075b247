#include "capture/syscalls/ptrace/seccomp_filter.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/syscalls/ptrace/audit_arch.h"
#include "host/threads.h"

struct seccomp_filter {
    struct sock_fprog program;
    struct sock_filter instructions[];
};

typedef VECTOR(struct sock_filter) instruction_list;

static void emit(instruction_list *list, uint16_t code, uint32_t operand, uint8_t skip_if_true,
                 uint8_t skip_if_false)
{
    vector_push(list, (struct sock_filter){code, skip_if_true, skip_if_false, operand});
}

static void emit_verdict(instruction_list *list, bool traced)
{
    emit(list, BPF_RET | BPF_K, traced ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW, 0, 0);
}

static void emit_arch(instruction_list *list, const struct syscall_selection *selection,
                      enum arch arch, uint32_t audit_arch)
{
    AUTO_VECTOR int_list exceptions = {0};
    bool others;
    syscall_selection_exceptions(selection, arch, &exceptions, &others);
    emit(list, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch), 0, 0);
    emit(list, BPF_JMP | BPF_JEQ | BPF_K, audit_arch, 1, 0);
    emit(list, BPF_JMP | BPF_JA, (uint32_t)(2 * exceptions.count + 2), 0, 0);
    emit(list, BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr), 0, 0);
    vector_for_each (number, &exceptions) {
        emit(list, BPF_JMP | BPF_JEQ | BPF_K, (uint32_t)*number, 0, 1);
        emit_verdict(list, !others);
    }
    emit_verdict(list, others);
}

struct seccomp_filter *seccomp_filter_create(const struct syscall_selection *selection)
{
    AUTO_VECTOR instruction_list list = {0};
    emit_arch(&list, selection, ARCH_NATIVE, AUDIT_ARCH_NATIVE);
    emit_arch(&list, selection, syscall_compat_arch(ARCH_NATIVE), AUDIT_ARCH_COMPAT);
    emit_verdict(&list, true);
    size_t size = list.count * sizeof *list.items;
    struct seccomp_filter *filter = xmalloc(sizeof *filter + size);
    memcpy(filter->instructions, list.items, size);
    filter->program = (struct sock_fprog){(unsigned short)list.count, filter->instructions};
    return filter;
}

/* SPEC_ALLOW, or some kernels slow the program down with a mitigation meant for sandboxes. */
static bool try_to_install(const struct seccomp_filter *filter)
{
    return !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW,
                    &filter->program);
}

void seccomp_filter_install(void *filter)
{
    if (!try_to_install(filter) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        try_to_install(filter);
}

int64_t seccomp_filter_count(int pid)
{
    return thread_status_number(pid, "Seccomp_filters", -1);
}
