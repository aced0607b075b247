/* Spends a given CPU time in each of two functions, however busy the machine is.
 * Usage: budgets STEADY_MS VARIED_MS */
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline, noipa))

static volatile unsigned sink;

static inline __attribute__((always_inline)) void spend(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;) {
        for (unsigned i = 0; i < 200000; i++)
            sink = sink * 3 + i;
    }
}

KEEP void steady(long milliseconds)
{
    spend(milliseconds);
}

KEEP void varied(long milliseconds)
{
    spend(milliseconds);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    steady(atol(argv[1]));
    varied(atol(argv[2]));
    return 0;
}
