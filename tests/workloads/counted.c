/* Known counts. `counted N` calls getppid N times and writes `watched` as often.
 * `counted N THREADS [churn]` starts the threads, prints the address of `watched`, and waits for a
 * line; then each thread makes its N calls. With churn, other threads come and go meanwhile. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static volatile long watched;
static long calls;
static pthread_barrier_t start;
static pthread_attr_t small;

__attribute__((noinline)) static void one_call(void)
{
    watched = syscall(SYS_getppid);
}

static void *work(void *wait)
{
    if (wait)
        pthread_barrier_wait(wait);
    for (long i = 0; i < calls; i++)
        one_call();
    return NULL;
}

static void *linger(void *unused)
{
    usleep(500);
    return unused;
}

static void *churn(void *unused)
{
    for (pthread_t thread; !pthread_create(&thread, &small, linger, NULL);)
        pthread_join(thread, NULL);
    return unused;
}

int main(int argc, char **argv)
{
    calls = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    if (argc < 3)
        return work(NULL) != NULL;
    static pthread_t threads[4096];
    unsigned count = strtoul(argv[2], NULL, 10) % 4096;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    pthread_barrier_init(&start, NULL, count + 1);
    for (unsigned i = 0; i < count; i++) {
        if (pthread_create(&threads[i], &small, work, &start))
            return 1;
    }
    pthread_t other;
    for (int i = 0; argc > 3 && i < 4; i++)
        pthread_create(&other, &small, churn, NULL);
    printf("%p\n", (void *)&watched);
    fflush(stdout);
    getchar();
    pthread_barrier_wait(&start);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
