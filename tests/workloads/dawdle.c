/* Computes for 300 ms, sleeps once for 600 ms, and sleeps for 1 ms a hundred times. */
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))

static volatile unsigned sink;

KEEP void compute(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 10; clock() < end;) {
        for (unsigned i = 0; i < 200000; i++)
            sink = sink * 3 + i;
    }
}

KEEP void sleep_once(void)
{
    usleep(600000);
    sink++; /* A tail call would take this function off the stack. */
}

KEEP void sleep_often(void)
{
    for (int i = 0; i < 100; i++)
        usleep(1000);
}

int main(void)
{
    compute();
    sleep_once();
    sleep_often();
    return 0;
}
