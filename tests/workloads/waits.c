/* waits CALL MS: prints its pid, waits in CALL with that timeout, and prints how the wait ended and
 * how many milliseconds it took. SIGUSR1 has a handler. */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/aio_abi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static void handle(int signal)
{
    (void)signal;
}

static long wait_on_semaphore(const struct timespec *timeout)
{
    int id = semget(IPC_PRIVATE, 1, 0600);
    long result = semtimedop(id, &(struct sembuf){.sem_op = -1}, 1, timeout);
    semctl(id, 0, IPC_RMID);
    return result;
}

static long wait_on_socket(int ms)
{
    int ends[2];
    struct timeval timeout = {ms / 1000, ms % 1000 * 1000};
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return recv(ends[0], &(char){0}, 1, 0);
}

static long wait_in(const char *call, int ms)
{
    struct timespec timeout = {ms / 1000, ms % 1000 * 1000000};
    struct epoll_event event;
    aio_context_t context = 0;
    sigset_t none;
    sigemptyset(&none);
    if (!strcmp(call, "epoll_pwait"))
        return epoll_pwait(epoll_create1(0), &event, 1, ms, &none);
    if (!strcmp(call, "rt_sigtimedwait"))
        return sigtimedwait(&none, NULL, &timeout);
    if (!strcmp(call, "semtimedop"))
        return wait_on_semaphore(&timeout);
    if (!strcmp(call, "recvfrom"))
        return wait_on_socket(ms);
    syscall(SYS_io_setup, 1, &context);
    return syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, &timeout);
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handle, .sa_flags = SA_RESTART}, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    long start = now_ms();
    const char *end = wait_in(words[1], atoi(words[2])) < 0 ? strerrorname_np(errno) : "0";
    printf("%s %ld\n", end, now_ms() - start);
    return 0;
}
