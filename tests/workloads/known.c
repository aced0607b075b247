/* A program whose profile is known: main calls outer, which calls leaf, in which `inner` is inlined
 * and spins. Then `measure` spends time in the C library, and a thread waits for `known_lock`. */
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static volatile unsigned sink;
static volatile long waiter_tid;
static char text[1 << 16];
static pthread_mutex_t known_lock = PTHREAD_MUTEX_INITIALIZER;

static inline __attribute__((always_inline)) void inner(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink = sink * 3 + i;
}

static NOINLINE void leaf(void)
{
    inner();
    sink++;
}

static NOINLINE void outer(void)
{
    leaf();
    sink++;
}

static NOINLINE void measure(void)
{
    for (int i = 0; i < 200; i++)
        sink += (unsigned)strlen(text + (sink & 1));
}

static NOINLINE void *waiter(void *unused)
{
    waiter_tid = syscall(SYS_gettid);
    pthread_mutex_lock(&known_lock);
    pthread_mutex_unlock(&known_lock);
    return unused;
}

static NOINLINE int waiter_sleeps(void)
{
    char path[64], state = 'R';
    snprintf(path, sizeof path, "/proc/self/task/%ld/stat", waiter_tid);
    FILE *stat = fopen(path, "r");
    if (!stat)
        return 0;
    int sleeps = fscanf(stat, "%*d %*s %c", &state) == 1 && state == 'S';
    fclose(stat);
    return sleeps;
}

int main(void)
{
    pthread_t thread;
    memset(text, 1, sizeof text - 1);
    pthread_mutex_lock(&known_lock);
    pthread_create(&thread, NULL, waiter, NULL);
    while (clock() < CLOCKS_PER_SEC / 20)
        outer();
    while (clock() < CLOCKS_PER_SEC / 10)
        measure();
    while (!waiter_sleeps())
        usleep(1000);
    usleep(30000);
    pthread_mutex_unlock(&known_lock);
    return pthread_join(thread, NULL);
}
