#include "capture/syscalls/ptrace/privilege.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "capture/inspect/thread_probe.h"
#include "host/capabilities.h"
#include "host/threads.h"

static bool may_trace_the_privileged(void)
{
    return capability_is_effective(CAP_SYS_PTRACE);
}

/* Whether running the file would give the thread something that it lacks. */
static bool grants_privilege(pid_t tid, const char *path)
{
    struct stat file;
    if (stat(path, &file) || !S_ISREG(file.st_mode))
        return false;
    bool sets_user = file.st_mode & S_ISUID;
    bool sets_group = file.st_mode & S_ISGID && file.st_mode & S_IXGRP;
    bool sets_capabilities = getxattr(path, "security.capability", NULL, 0) > 0;
    struct statvfs mount;
    if (!(sets_user || sets_group || sets_capabilities) || eaccess(path, X_OK) ||
        statvfs(path, &mount) || mount.f_flag & ST_NOSUID)
        return false;
    int64_t user = thread_status_number(tid, "Uid", 0);
    return user && (sets_capabilities || (sets_user && file.st_uid != user) ||
                    (sets_group && file.st_gid != thread_status_number(tid, "Gid", 0)));
}

static bool is_lost_by_tracing(pid_t tid)
{
    return !may_trace_the_privileged() && !thread_status_number(tid, "NoNewPrivs", 0);
}

/* Our path to the file that the thread would find from this descriptor. */
static char *path_through_proc(pid_t tid, int folder, uint64_t address)
{
    char name[PATH_MAX] = "";
    thread_read_memory(tid, address, name, sizeof name - 1);
    if (name[0] == '/')
        return xasprintf("/proc/%d/root%s", tid, name);
    if (folder == AT_FDCWD)
        return xasprintf("/proc/%d/cwd/%s", tid, name);
    return xasprintf("/proc/%d/fd/%d%s%s", tid, folder, *name ? "/" : "", name);
}

static char *readable_name(const char *path)
{
    return realpath(path, NULL) ?: xstrdup(path);
}

char *privilege_at_stake(pid_t tid, enum arch arch, int64_t number, const uint64_t *arguments)
{
    const char *call = syscall_name(arch, number) ?: "";
    bool is_relative = !strcmp(call, "execveat");
    if (!is_relative && strcmp(call, "execve") != 0)
        return NULL;
    AUTO_FREE char *path = is_relative ? path_through_proc(tid, (int)arguments[0], arguments[1])
                                       : path_through_proc(tid, AT_FDCWD, arguments[0]);
    return grants_privilege(tid, path) && is_lost_by_tracing(tid) ? readable_name(path) : NULL;
}

char *privilege_denied(pid_t tid, bool by_our_filter)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/exe", tid);
    bool is_denied = grants_privilege(tid, path) &&
                     (is_lost_by_tracing(tid) || (by_our_filter && !may_trace_the_privileged()));
    return is_denied ? readable_name(path) : NULL;
}
