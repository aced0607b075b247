/* Makes each system call whose arguments LTTng's analyses read, from a second thread that also
 * sleeps. With a disk as its argument it reads from that too. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

static char block[4096] __attribute__((aligned(4096)));

static long use_files(const char *disk)
{
    struct iovec vector = {block, 8};
    int zero = open("/dev/zero", O_RDWR), ends[2];
    long sum = pipe(ends) + write(ends[1], block, 8) + splice(ends[0], 0, zero, 0, 8, 0);
    sum += read(zero, block, 77) + readv(zero, &vector, 1) + writev(zero, &vector, 1);
    sum += pread(zero, block, 8, 0) + pwrite(zero, block, 8, 0);
    sum += preadv(zero, &vector, 1, 0) + pwritev(zero, &vector, 1, 0);
    sum += dup(zero) + dup2(zero, 50) + dup3(zero, 51, O_CLOEXEC) + fcntl(zero, F_DUPFD, 60);
    sum += fsync(zero) + fdatasync(zero) + sync_file_range(zero, 0, 8, 0) + close(50);
    return sum + (disk ? read(open(disk, O_RDONLY | O_DIRECT), block, sizeof block) : 0);
}

static long use_sockets(void)
{
    struct msghdr message = {.msg_iov = &(struct iovec){block, 8}, .msg_iovlen = 1};
    int ends[2];
    long sum = close(socket(AF_UNIX, SOCK_STREAM, 0)) + socketpair(AF_UNIX, SOCK_DGRAM, 0, ends);
    sum += send(ends[0], block, 8, 0) + sendmsg(ends[0], &message, 0);
    return sum + recv(ends[1], block, 8, 0) + recvmsg(ends[1], &message, 0);
}

static void *work(void *disk)
{
    pthread_setname_np(pthread_self(), "second");
    for (int i = 0; i < 25; i++) {
        usleep(2000);
        getppid();
    }
    return use_files(disk) + use_sockets() ? NULL : block;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, argc > 1 ? argv[1] : NULL);
    return pthread_join(thread, NULL);
}
