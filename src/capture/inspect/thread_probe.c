#include "capture/inspect/thread_probe.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include "base/file.h"
#include "base/parse.h"
#include "host/threads.h"

#define BUFFER_SIZE (SYSCALL_LONGEST_STRING + 1)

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

static ssize_t read_string(pid_t tid, uint64_t address, char *buffer)
{
    /* Reading the next page would bring it in, so that waits until the string leads there. */
    size_t size = thread_read_memory(tid, address, buffer, MIN(BUFFER_SIZE, 4096 - address % 4096));
    if (size < BUFFER_SIZE && !memchr(buffer, '\0', size))
        size = thread_read_memory(tid, address, buffer, BUFFER_SIZE);
    size_t length = strnlen(buffer, size);
    return length < size || size == BUFFER_SIZE ? (ssize_t)length : -1;
}

static ssize_t read_descriptor(pid_t tid, int fd, char *buffer)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, fd);
    char target[PATH_MAX];
    ssize_t length = fd < 0 ? -1 : readlink(path, target, sizeof target);
    if (length < 0)
        return -1;
    /* Of a long path, the end says most. */
    size_t kept = MIN((size_t)length, SYSCALL_LONGEST_STRING);
    memcpy(buffer, target + length - kept, kept);
    return length;
}

static ssize_t read_address(pid_t tid, uint64_t address, uint32_t length, char *buffer)
{
    size_t size = MIN(length, sizeof(struct sockaddr_storage));
    return thread_read_memory(tid, address, buffer, size) == size ? (ssize_t)size : -1;
}

/* The length, which is more than SYSCALL_LONGEST_STRING if it was cut; or -1. */
static ssize_t read_argument(pid_t tid, enum syscall_kind kind, const uint64_t *values,
                             char *buffer)
{
    uint32_t length = 0;
    if (kind == SYSCALL_FD)
        return read_descriptor(tid, (int)values[0], buffer);
    if (!values[0])
        return -1;
    if (kind == SYSCALL_STRING)
        return read_string(tid, values[0], buffer);
    if (kind == SYSCALL_SOCKADDR)
        length = (uint32_t)values[1];
    else
        thread_read_memory(tid, values[1], &length, sizeof length);
    return read_address(tid, values[0], length, buffer);
}

void thread_read_contents(pid_t tid, struct syscall_event *event, struct event_contents *contents)
{
    const struct syscall *call = syscall_find(event->arch, event->number);
    for (unsigned i = 0; call && i < call->argument_count; i++) {
        enum syscall_kind kind = call->arguments[i].kind;
        bool is_input = kind == SYSCALL_FD || kind == SYSCALL_STRING || kind == SYSCALL_SOCKADDR;
        if (event->exited ? kind != SYSCALL_SOCKADDR_OUT || event->result < 0 : !is_input)
            continue;
        if (!contents->buffers[i])
            contents->buffers[i] = xmalloc(BUFFER_SIZE);
        ssize_t length = read_argument(tid, kind, &event->arguments[i], contents->buffers[i]);
        if (length < 0)
            continue;
        event->contents[i] = (struct bytes){(const uint8_t *)contents->buffers[i],
                                            MIN((size_t)length, SYSCALL_LONGEST_STRING)};
        event->truncated |= (unsigned)(length > SYSCALL_LONGEST_STRING) << i;
    }
}

void event_contents_deinit(struct event_contents *contents)
{
    for (size_t i = 0; i < ARRAY_SIZE(contents->buffers); i++)
        free(contents->buffers[i]);
}
