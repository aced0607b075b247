/* Usage: cores MILLISECONDS. Runs that long in on_first on CPU 0, then thrice as long in on_second
 * on CPU 1, by its own CPU time. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <time.h>

static volatile long sink;

static inline __attribute__((always_inline)) void work_on(int cpu, long milliseconds)
{
    cpu_set_t set = {0};
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        for (int i = 0; i < 100000; i++)
            sink += i;
    }
}

__attribute__((noinline)) void on_first(long milliseconds)
{
    work_on(0, milliseconds);
}

__attribute__((noinline)) void on_second(long milliseconds)
{
    work_on(1, milliseconds);
}

int main(int argc, char **argv)
{
    long milliseconds = argc > 1 ? atol(argv[1]) : 100;
    on_first(milliseconds);
    on_second(3 * milliseconds);
    return 0;
}
