/* Preloaded, it refuses pidfd_getfd as the filter of a container does. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    __typeof__(syscall) *real = dlsym(RTLD_NEXT, "syscall");
    if (number != SYS_pidfd_getfd)
        return real(number, a, b, c, d, e, f);
    errno = EPERM;
    return -1;
}
