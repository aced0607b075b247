#include "capture/syscalls/ptrace/waiting_calls.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/file.h"
#include "base/parallel.h"
#include "capture/inspect/descriptor_probe.h"
#include "capture/inspect/thread_probe.h"

/* Of io_uring_enter's flags: an extended argument, an absolute time, a registered argument. */
#define URING_EXTENDED 0x08
#define URING_TIMEOUT_FLAGS (URING_EXTENDED | 0x20 | 0x40)
#define URING_TIMESPEC_OFFSET 16
#define LONGEST_TIMEOUT_SECONDS UINT32_MAX

enum timeout_form {
    TIMEOUT_NONE,
    TIMEOUT_MILLISECONDS,
    TIMEOUT_TIMESPEC, /* of two longs */
    TIMEOUT_TIMESPEC_64,
    TIMEOUT_URING,
    TIMEOUT_RECEIVE, /* these three are options of a socket */
    TIMEOUT_SEND,
    TIMEOUT_CONNECT,
};

struct waiting_call {
    const char *name;
    enum timeout_form form;
    int argument; /* that holds or leads to the timeout */
    int error;    /* after the timeout */
};

static const struct waiting_call waiting_calls[] = {
    {"accept", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"accept4", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"connect", TIMEOUT_CONNECT, 0, EINPROGRESS},
    {"epoll_pwait", TIMEOUT_MILLISECONDS, 3},
    {"epoll_pwait2", TIMEOUT_TIMESPEC_64, 3},
    {"epoll_wait", TIMEOUT_MILLISECONDS, 3},
    {"io_getevents", TIMEOUT_TIMESPEC, 4},
    {"io_uring_enter", TIMEOUT_URING, 4, ETIME},
    {"ipc"},
    {"preadv2", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"pwritev2", TIMEOUT_SEND, 0, EAGAIN},
    {"read", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"readv", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"recvfrom", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"recvmmsg", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"recvmmsg_time64", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"recvmsg", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"rt_sigtimedwait", TIMEOUT_TIMESPEC, 2, EAGAIN},
    {"rt_sigtimedwait_time64", TIMEOUT_TIMESPEC_64, 2, EAGAIN},
    {"semop"},
    {"semtimedop", TIMEOUT_TIMESPEC, 3, EAGAIN},
    {"semtimedop_time64", TIMEOUT_TIMESPEC_64, 3, EAGAIN},
    {"sendfile", TIMEOUT_SEND, 0, EAGAIN},
    {"sendfile64", TIMEOUT_SEND, 0, EAGAIN},
    {"sendmmsg", TIMEOUT_SEND, 0, EAGAIN},
    {"sendmsg", TIMEOUT_SEND, 0, EAGAIN},
    {"sendto", TIMEOUT_SEND, 0, EAGAIN},
    {"socketcall"},
    {"splice", TIMEOUT_RECEIVE, 0, EAGAIN},
    {"write", TIMEOUT_SEND, 0, EAGAIN},
    {"writev", TIMEOUT_SEND, 0, EAGAIN},
};

const struct waiting_call *waiting_call_find(enum arch arch, int64_t number)
{
    const char *name = syscall_name(arch, number);
    for (size_t i = 0; name && i < ARRAY_SIZE(waiting_calls); i++) {
        if (!strcmp(waiting_calls[i].name, name))
            return &waiting_calls[i];
    }
    return NULL;
}

static uint64_t nanoseconds(uint64_t seconds, uint64_t rest)
{
    return seconds > LONGEST_TIMEOUT_SECONDS ? 0 : seconds * NS_PER_SECOND + rest;
}

static uint64_t read_timespec(pid_t tid, uint64_t address, bool is_narrow)
{
    union {
        uint32_t narrow[2];
        uint64_t wide[2];
    } time;
    size_t size = is_narrow ? sizeof time.narrow : sizeof time.wide;
    if (thread_read_memory(tid, address, &time, size) != size)
        return 0;
    return is_narrow ? nanoseconds(time.narrow[0], time.narrow[1])
                     : nanoseconds(time.wide[0], (uint32_t)time.wide[1]);
}

static uint64_t read_uring_timeout(pid_t tid, uint64_t flags, uint64_t extension)
{
    uint64_t address = 0;
    if ((flags & URING_TIMEOUT_FLAGS) == URING_EXTENDED)
        thread_read_memory(tid, extension + URING_TIMESPEC_OFFSET, &address, sizeof address);
    return read_timespec(tid, address, false);
}

static struct call_timeout read_socket_timeout(const struct waiting_call *call, pid_t tid, int fd)
{
    AUTO_CLOSE int socket = descriptor_borrow_socket(tid, fd);
    struct timeval time = {0};
    int domain = 0;
    getsockopt(socket, SOL_SOCKET, call->form == TIMEOUT_RECEIVE ? SO_RCVTIMEO : SO_SNDTIMEO, &time,
               &(socklen_t){sizeof time});
    getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &(socklen_t){sizeof domain});
    return (struct call_timeout){
        .ns = nanoseconds((uint64_t)time.tv_sec, (uint64_t)time.tv_usec * 1000),
        .result = domain == AF_UNIX ? -EAGAIN : -call->error};
}

struct call_timeout waiting_call_timeout(const struct waiting_call *call, pid_t tid, enum arch arch,
                                         const uint64_t *arguments)
{
    bool is_32_bit = syscall_arch_is_32_bit(arch);
    uint64_t value = is_32_bit ? (uint32_t)arguments[call->argument] : arguments[call->argument];
    struct call_timeout timeout = {.result = -call->error};
    switch (call->form) {
    case TIMEOUT_NONE:
        break;
    case TIMEOUT_MILLISECONDS:
        timeout.ns = (uint64_t)MAX((int32_t)value, 0) * NS_PER_MS;
        break;
    case TIMEOUT_TIMESPEC:
    case TIMEOUT_TIMESPEC_64:
        timeout.ns = read_timespec(tid, value, is_32_bit && call->form == TIMEOUT_TIMESPEC);
        break;
    case TIMEOUT_URING:
        timeout.ns = read_uring_timeout(tid, arguments[3], value);
        break;
    case TIMEOUT_RECEIVE:
    case TIMEOUT_SEND:
    case TIMEOUT_CONNECT:
        return read_socket_timeout(call, tid, (int)value);
    }
    return timeout;
}
