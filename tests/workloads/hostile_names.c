/* Takes each argument in turn as its thread's name, and under that name makes 5 getppid calls. */
#define _GNU_SOURCE
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((noinline, noipa)) void ask(void)
{
    for (int i = 0; i < 5; i++)
        syscall(SYS_getppid);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        prctl(PR_SET_NAME, argv[i]);
        ask();
    }
    return 0;
}
