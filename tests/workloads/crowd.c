/* Keeps so many processes alive. Each is a new program that works a little now and then, and ends
 * after LIFE_MS on average. It runs until it is killed, and takes them with it.
 * Usage: crowd PROCESSES LIFE_MS */
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define PAUSE_MS 250

static long spins;

static void descend(long path, int depth);

static KEEP void left(long path, int depth)
{
    descend(path, depth);
    __asm__ volatile("" ::: "memory");
}

static KEEP void right(long path, int depth)
{
    descend(path, depth);
    __asm__ volatile("nop" ::: "memory");
}

static void descend(long path, int depth)
{
    if (depth) {
        (path & 1 ? left : right)(path >> 1, depth - 1);
        return;
    }
    for (volatile long i = 0; i < spins; i++)
        continue;
}

static int live(long life_ms)
{
    srandom((unsigned)getpid());
    /* A few do most of the work. */
    spins = random() % 10 ? 100000 : 10000000;
    for (long left_ms = life_ms / 2 + random() % life_ms; left_ms > 0; left_ms -= PAUSE_MS) {
        descend(random(), 16);
        usleep(PAUSE_MS * 1000);
    }
    return 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long processes = atol(argv[1]);
    if (!processes)
        return live(atol(argv[2]));
    for (long running = 0;; running++) {
        if (running >= processes)
            wait(NULL);
        if (!fork()) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            execl(argv[0], argv[0], "0", argv[2], NULL);
            _exit(1);
        }
    }
}
