/* Preloaded, it gives ptrace the answers of a kernel before 5.3. */
#include <errno.h>
#include <linux/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

long ptrace(int request, pid_t tid, void *address, void *data)
{
    if (request != PTRACE_GET_SYSCALL_INFO)
        return syscall(SYS_ptrace, request, tid, address, data);
    errno = EIO;
    return -1;
}
