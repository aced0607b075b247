#include "capture/inspect/thread_probe.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/parse.h"
#include "host/threads.h"

bool thread_read_usage(pid_t tid, struct thread_usage *usage)
{
    struct thread_stat stat;
    if (!thread_read_stat(tid, false, &stat))
        return false;
    AUTO_FREE char *schedule = file_read_text("/proc/%d/task/%d/schedstat", tid, tid);
    usage->minor_faults = stat.minor_faults;
    usage->major_faults = stat.major_faults;
    usage->runtime = schedule ? strtoull(schedule, NULL, 10) : stat.user_ns + stat.system_ns;
    return true;
}

char *thread_read_cgroup(pid_t tid)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/task/%d/cgroup", tid, tid);
    const char *found = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (strstr(controllers, "perf_event") || (!found && !*controllers)))
            found = line;
    }
    return found ? xstrdup(found) : NULL;
}

/* The architecture of the program that it runs. */
static enum arch thread_read_arch(pid_t tid)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/exe", tid);
    AUTO_CLOSE int fd = file_open_regular(path);
    unsigned char identity[EI_NIDENT];
    bool is_32_bit = fd >= 0 && read_fully(fd, identity, sizeof identity) == sizeof identity &&
                     identity[EI_CLASS] == ELFCLASS32;
    return is_32_bit ? syscall_compat_arch(ARCH_NATIVE) : ARCH_NATIVE;
}

int thread_read_position(pid_t tid, struct thread_position *position)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/syscall", tid, tid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char text[256] = "", *rest;
    if (fd < 0 || read(fd, text, sizeof text - 1) < 0)
        return errno;
    /* "running"; or the number, the arguments unless that is negative, and the two pointers. */
    int64_t number = strtoll(text, &rest, 10);
    if (rest == text)
        return EBUSY;
    *position = (struct thread_position){
        .call = {.arch = thread_read_arch(tid), .number = number, .was_found = true}};
    for (size_t i = 0; number >= 0 && i < SYSCALL_MOST_ARGUMENTS; i++)
        position->call.arguments[i] = strtoull(rest, &rest, 16);
    position->stack_pointer = strtoull(rest, &rest, 16);
    position->instruction_pointer = strtoull(rest, &rest, 16);
    /* Kernel threads show a call of all zeroes. */
    position->is_in_call = number >= 0 && position->stack_pointer;
    return 0;
}

bool thread_read_blocked_call(pid_t tid, struct syscall_event *event)
{
    struct thread_position position = {0};
    struct thread_stat stat;
    /* A stopped thread shows the call that it has left. */
    if (thread_read_position(tid, &position) || !position.is_in_call ||
        !thread_read_stat(tid, false, &stat) || stat.state == 'T')
        return false;
    *event = position.call;
    return true;
}

/* The kernel copies whole pieces or none. */
size_t thread_read_memory(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    size_t first = MIN(size, 4096 - address % 4096);
    struct iovec remote[] = {{(void *)address, first}, {(void *)(address + first), size - first}};
    ssize_t copied = process_vm_readv(tid, &(struct iovec){buffer, size}, 1, remote, 2, 0);
    return (size_t)MAX(copied, 0);
}
