/* Starts one short process after another, each of which makes CALLS getppid system calls, every one
 * from a stack that has never been seen before.
 * Usage: churn PROCESSES CALLS [SPINS before each call] */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define DEPTH 24

static long spins;

static void descend(unsigned long path, int depth);

static KEEP void left(unsigned long path, int depth)
{
    descend(path, depth);
    __asm__ volatile("" ::: "memory");
}

static KEEP void right(unsigned long path, int depth)
{
    descend(path, depth);
    __asm__ volatile("nop" ::: "memory");
}

static void descend(unsigned long path, int depth)
{
    if (depth) {
        (path & 1 ? left : right)(path >> 1, depth - 1);
        return;
    }
    for (volatile long i = 0; i < spins; i++)
        continue;
    getppid();
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    long processes = atol(argv[1]), calls = atol(argv[2]);
    spins = argc > 3 ? atol(argv[3]) : 0;
    for (long process = 0; process < processes; process++) {
        if (!fork()) {
            for (long call = 0; call < calls; call++)
                descend((unsigned long)(process * calls + call), DEPTH);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
