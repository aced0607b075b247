/* A fixed amount of work, of three kinds that a busy machine slows down differently.
 * Usage: chores HASH SORT CHURN, each a percentage of the usual amount */
#include <stdio.h>
#include <stdlib.h>

#define KEEP __attribute__((noinline))
#define COUNT 6000
#define TABLE_SIZE (1 << 20)

static unsigned table[TABLE_SIZE], state = 1;

static unsigned next_random(void)
{
    return state = state * 1664525 + 1013904223;
}

KEEP void hash(long rounds)
{
    for (long i = 0; i < rounds * 500000; i++)
        table[next_random() >> 12] += state;
}

static int compare(const void *left, const void *right)
{
    return (*(const int *)left > *(const int *)right) - (*(const int *)left < *(const int *)right);
}

KEEP void sort(long rounds)
{
    static int numbers[COUNT];
    while (rounds--) {
        for (int i = 0; i < COUNT; i++)
            numbers[i] = (int)next_random();
        qsort(numbers, COUNT, sizeof *numbers, compare);
    }
}

KEEP void churn(long rounds)
{
    static char *texts[COUNT];
    for (long i = 0; i < rounds * COUNT; i++) {
        char **text = &texts[(next_random() >> 8) % COUNT];
        free(*text);
        if ((*text = malloc(32 + (state >> 22))))
            snprintf(*text, 32, "%u", state);
    }
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    hash(strtol(argv[1], NULL, 10));
    sort(strtol(argv[2], NULL, 10));
    churn(strtol(argv[3], NULL, 10));
    return 0;
}
