/* Spends nearly all its time on one line of an inlined function. It needs no C library, so that it
 * can be built for any architecture. */
volatile unsigned long total;

static inline __attribute__((always_inline)) void spin(unsigned long turns)
{
    // clang-format off
    for (unsigned long i = 0; i < turns; i++) total += i * i; /* the hot line */
    // clang-format on
}

__attribute__((noinline)) void helper(void)
{
    total++;
}

__attribute__((noinline)) void work(unsigned long turns)
{
    helper();
    spin(turns);
    helper();
}

int main(int argc, char **argv)
{
    work(argv ? 100000000UL * (unsigned)argc : 0);
    return 0;
}
