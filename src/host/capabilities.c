#include "host/capabilities.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel gives its first user namespace this fixed inode number. */
#define FIRST_USER_NAMESPACE 0xeffffffd

bool in_own_user_namespace(void)
{
    struct stat status;
    return !stat("/proc/self/ns/user", &status) && status.st_ino != FIRST_USER_NAMESPACE;
}

bool capability_is_effective(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, sets);
    return sets[CAP_TO_INDEX(capability)].effective >> capability % 32 & 1;
}

bool capability_is_global(int capability)
{
    return capability_is_effective(capability) && !in_own_user_namespace();
}

bool may_monitor_performance(void)
{
    return capability_is_global(CAP_PERFMON) || capability_is_global(CAP_SYS_ADMIN);
}
