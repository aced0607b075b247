/* Values that are easy to misread, and names that are easy to confuse. */
#ifndef __i386__
#include <sys/sdt.h>
#else
#define DTRACE_PROBE1(...)
#define DTRACE_PROBE2(...)
#endif

#define KEEP __attribute__((noipa))

struct reading {
    unsigned unit : 3;
    int offset : 6;
    long long drift : 40;
    double level;
    struct reading *next;
};

static volatile double sink;

KEEP double convert(struct reading *reading)
{
    return reading->level * reading->offset;
}

KEEP long long widen(int n)
{
    return n * 5000000000LL;
}

KEEP void a_name_that_is_much_longer_than_the_kernel_lets_an_event_have_first(void)
{
    sink++;
}

KEEP void a_name_that_is_much_longer_than_the_kernel_lets_an_event_have_second(void)
{
    sink--;
}

KEEP void request(const char *path, int id)
{
    DTRACE_PROBE2(values, begin, path, id);
    sink++;
    DTRACE_PROBE1(values, end, id);
}

int main(void)
{
    struct reading reading = {5, -17, -300000000000, 1.5, &reading};
    sink = convert(&reading) + (double)widen(-1);
    a_name_that_is_much_longer_than_the_kernel_lets_an_event_have_first();
    for (int i = 0; i < 2; i++) {
        a_name_that_is_much_longer_than_the_kernel_lets_an_event_have_second();
        request(i ? "/cart" : "/index", i);
    }
    return 0;
}
