/* Sends a token, from a buffer on its stack, through each call whose tracepoint may copy it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    char token[32];
    int size = snprintf(token, sizeof token, "hush-%d", 6 * 1234);
    int fd = open("/dev/null", O_WRONLY);
    syscall(SYS_write, fd, token, size);
    syscall(SYS_pwrite64, fd, token, size, 0);
    syscall(SYS_mq_timedsend, -1, token, size, 0, NULL);
    syscall(SYS_shmdt, token);
    syscall(SYS_flistxattr, -1, token, size);
    return 0;
}
