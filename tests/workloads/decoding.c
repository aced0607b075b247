/* Makes calls whose arguments and results are the same in every run, between two calls of getppid.
 * What does differ is printed as "NAME NUMBER". With "paths", it moves known numbers of bytes. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name, ...) syscall(SYS_##name, __VA_ARGS__)

static char buffer[8192];

static void tell(const char *name, long number)
{
    printf("%s %ld\n", name, number);
}

static void tell_inode(const char *name, int fd)
{
    struct stat status;
    fstat(fd, &status);
    tell(name, (long)status.st_ino);
}

union address {
    struct sockaddr any;
    struct sockaddr_in inet;
    struct sockaddr_in6 inet6;
};

static union address address_of(int fd, const char *name)
{
    union address address = {0};
    CALL(getsockname, fd, &address, &(socklen_t){sizeof address});
    tell(name, ntohs(address.inet.sin_port));
    return address;
}

static int bound_socket(int family, int type)
{
    union address any_port = {.inet = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}}};
    if (family == AF_INET6)
        any_port.inet6 = (struct sockaddr_in6){AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    int fd = (int)CALL(socket, family, type, 0);
    return CALL(bind, fd, &any_port, sizeof any_port) ? -1 : fd;
}

static void connect_pair(int family, int pair[2])
{
    int listener = bound_socket(family, SOCK_STREAM);
    CALL(listen, listener, 1);
    union address server = address_of(listener, family == AF_INET ? "server" : "server6");
    pair[0] = (int)CALL(socket, family, SOCK_STREAM, 0);
    CALL(connect, pair[0], &server, sizeof server);
    address_of(pair[0], family == AF_INET ? "client" : "client6");
    pair[1] = (int)CALL(accept4, listener, NULL, NULL, 0);
}

static void use_sockets(void)
{
    int tcp[2], tcp6[2], local[2];
    connect_pair(AF_INET, tcp);
    connect_pair(AF_INET6, tcp6);
    CALL(socketpair, AF_UNIX, SOCK_STREAM, 0, local);
    tell_inode("left", local[0]);
    tell_inode("right", local[1]);
    int udp = bound_socket(AF_INET, SOCK_DGRAM);
    union address self = address_of(udp, "udp"), from;
    int netlink = (int)CALL(socket, AF_NETLINK, SOCK_RAW, NETLINK_ROUTE);
    CALL(bind, netlink, &(struct sockaddr_nl){AF_NETLINK}, sizeof(struct sockaddr_nl));

    syscall(SYS_getppid);
    char request[] = "GET /index.html", first[] = "ab", second[] = "cdefghijklmnopq";
    CALL(write, tcp[0], request, 15);
    CALL(read, tcp[1], buffer, 100);
    CALL(write, tcp6[0], request, 3);
    struct iovec out[] = {{first, 2}, {second, 15}}, in[] = {{buffer, 4}, {buffer + 4, 50}};
    CALL(writev, local[0], out, 2);
    CALL(readv, local[1], in, 2);
    struct msghdr sent = {&self, sizeof self.inet, out, 2}, received = {&from, sizeof from, in, 1};
    CALL(sendmsg, udp, &sent, 0);
    CALL(recvmsg, udp, &received, 0);
    CALL(sendmmsg, udp, ((struct mmsghdr[]){{sent}, {sent}}), 2, 0);
    CALL(recvmmsg, udp, ((struct mmsghdr[]){{{.msg_iov = in, 1}}, {{.msg_iov = in + 1, 1}}}), 2, 0,
         NULL);
    CALL(write, local[0], request, 1);
    struct pollfd waits[] = {{local[1], POLLIN | POLLOUT}, {local[0], POLLPRI}};
    CALL(ppoll, waits, 2, &(struct timespec){0}, NULL, 8);
    int epoll = (int)CALL(epoll_create1, 0);
    struct epoll_event events[4] = {{EPOLLIN | EPOLLET, {.u64 = 0x1122334455}}};
    CALL(epoll_ctl, epoll, EPOLL_CTL_ADD, local[1], events);
    CALL(epoll_pwait, epoll, events, 4, 0, NULL, 8);
    unsigned long readable = 1ul << local[0] | 1ul << local[1];
    CALL(pselect6, 30, &readable, NULL, NULL, NULL, NULL);
    CALL(close, netlink);
}

static void use_files(void)
{
    int fd = (int)CALL(openat, AT_FDCWD, "gone", O_RDWR | O_CREAT | O_EXCL, 0600), pipes[2];
    CALL(ftruncate, fd, 4321);
    CALL(unlinkat, AT_FDCWD, "gone", 0);
    CALL(fsync, fd);
#ifdef SYS_fstat64
    CALL(fstat64, fd, buffer);
#endif
    CALL(fstat, fd, buffer);
    CALL(statx, fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, buffer);
    CALL(ioctl, fd, FIONREAD, buffer);
    CALL(ioctl, fd, _IOR('k', 9, long long), buffer);
    CALL(close, CALL(memfd_create, "scratch", 0));
    CALL(readlinkat, AT_FDCWD, "/proc/self/cwd", buffer, 1000);
    CALL(pipe2, pipes, 0);
    CALL(prlimit64, 0, RLIMIT_CORE, ((unsigned long long[]){0, 0}), NULL);
}

static void use_times(void)
{
    CALL(nanosleep, (&(struct timespec){0, 1234}), NULL);
    CALL(futex, &(int){1}, FUTEX_WAIT_PRIVATE, 0, (&(struct timespec){7, 8}));
    CALL(timerfd_settime, CALL(timerfd_create, CLOCK_MONOTONIC, 0), 0,
         (&(struct itimerspec){{100, 2}, {300, 4}}), NULL);
}

static void on_signal(int signal)
{
    (void)signal;
}

static void wait_for(pid_t child, const char *name)
{
    int status;
    tell(name, child);
    CALL(wait4, child, &status, 0, NULL);
}

/* Each child begins in new memory, so its strings are not there until something reads them. */
static void use_processes(char *program)
{
    sigset_t child_signal;
    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, child_signal, SA_RESTART},
              NULL);
    CALL(rt_sigprocmask, SIG_BLOCK, &child_signal, NULL, 8);
    CALL(kill, getpid(), SIGUSR1);
    CALL(kill, getpid(), SIGWINCH);
    pid_t child = fork();
    if (!child)
        execl(program, "name", "exit", "two words", "", NULL);
    wait_for(child, "exited");
    if (!(child = fork()))
        CALL(kill, getpid(), SIGTERM);
    wait_for(child, "killed");
    if (!(child = fork()))
        *(volatile char *)mmap((void *)0x7000000, 1, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 0;
    wait_for(child, "crashed");
}

static void use_paths(void)
{
    int tcp[2], local[2];
    connect_pair(AF_INET, tcp);
    CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, local);
    tell_inode("left", local[0]);
    for (int i = 0; i < 3; i++) {
        int fd = open(i < 2 ? "first" : "second", O_WRONLY | O_CREAT | O_APPEND, 0600);
        CALL(write, fd, buffer, 1000);
        close(fd);
    }
    int fd = open("first", O_RDONLY);
    CALL(read, fd, buffer, 500);
    CALL(write, fd, buffer, 1);
    sendfile(tcp[0], fd, NULL, 700);
    CALL(recvfrom, tcp[1], buffer, 700, MSG_WAITALL, NULL, NULL);
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 11}, 1};
    CALL(sendmmsg, local[0], ((struct mmsghdr[]){{message}, {message}, {message}}), 3, 0);
    close(local[1]);
    close(local[0]);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "exit"))
        return 7;
    setvbuf(stdout, NULL, _IOFBF, BUFSIZ);
    tell("self", getpid());
    if (argc > 1) {
        use_paths();
        return 0;
    }
    use_sockets();
    use_files();
    use_times();
    use_processes(argv[0]);
    syscall(SYS_getppid);
    return 0;
}
