/* Waits with known causes.
 *   serve CALLS      calls `handle`, which computes for 1 ms; each hundredth also sleeps 30 ms
 *   relay            one thread computes for 100 ms and wakes a second, which sleeps 100 ms and
 *                    wakes the main thread; a third computes for 60 ms and holds nobody up
 *   mixed SEED       threads and a child that compute, sleep and yield at random for 0.4 s
 *   contended        threads that share a CPU; prints the nanoseconds that they waited for it */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noipa))
#define MS 1000000L
#define THREADS 3

static int first_pipe[2], second_pipe[2];
static atomic_long waited;
static volatile long sink;

static long now(clockid_t clock)
{
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1000 * MS + t.tv_nsec;
}

KEEP static void compute(long time)
{
    for (long end = now(CLOCK_THREAD_CPUTIME_ID) + time; now(CLOCK_THREAD_CPUTIME_ID) < end;) {
        for (int i = 0; i < 10000; i++)
            sink += i;
    }
}

KEEP static void doze(long time)
{
    sink += nanosleep(&(struct timespec){0, time}, NULL);
}

KEEP static void miss_cache(void)
{
    doze(30 * MS);
    sink++;
}

KEEP static void handle(long number)
{
    compute(MS);
    if (number % 100 == 50)
        miss_cache();
    sink++;
}

KEEP static void hand_over(const int *ends)
{
    sink += write(ends[1], "", 1);
}

KEEP static void await(const int *ends)
{
    char token;
    sink += read(ends[0], &token, 1);
}

KEEP static void *producer(void *unused)
{
    prctl(PR_SET_NAME, "producer");
    compute(100 * MS);
    hand_over(first_pipe);
    return unused;
}

KEEP static void *sleeper(void *unused)
{
    prctl(PR_SET_NAME, "sleeper");
    await(first_pipe);
    doze(100 * MS);
    hand_over(second_pipe);
    return unused;
}

KEEP static void *bystander(void *unused)
{
    prctl(PR_SET_NAME, "bystander");
    compute(60 * MS);
    return unused;
}

static void relay(void)
{
    if (pipe(first_pipe) || pipe(second_pipe))
        exit(1);
    pthread_t thread;
    pthread_create(&thread, NULL, sleeper, NULL);
    pthread_create(&thread, NULL, bystander, NULL);
    pthread_create(&thread, NULL, producer, NULL);
    await(second_pipe);
}

static void *wander(void *start)
{
    unsigned seed = (unsigned)(long)start;
    for (long end = now(CLOCK_MONOTONIC) + 400 * MS; now(CLOCK_MONOTONIC) < end;) {
        long time = 20000L << rand_r(&seed) % 12;
        (rand_r(&seed) % 2 ? compute : doze)(time);
        sched_yield();
    }
    return NULL;
}

static void *contend(void *unused)
{
    for (int i = 0; i < 40; i++) {
        compute(i % 4 ? MS : 8 * MS);
        doze(MS);
    }
    char text[100] = "", *rest;
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    if (file && fgets(text, sizeof text, file) && (rest = strchr(text, ' ')))
        waited += atol(rest);
    return unused;
}

static void in_threads(void *(*work)(void *), long seed)
{
    pthread_t threads[THREADS];
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)(seed * 10 + i));
    for (long i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    long number = argc > 2 ? atol(argv[2]) : 0;
    if (!strcmp(argv[1], "serve")) {
        for (long i = 0; i < number; i++) {
            handle(i);
            doze(MS / 2);
        }
    } else if (!strcmp(argv[1], "relay")) {
        relay();
    } else if (!strcmp(argv[1], "mixed")) {
        if (!fork())
            _exit(!!wander((void *)number));
        in_threads(wander, number);
        wait(NULL);
    } else {
        in_threads(contend, 0);
        printf("%ld\n", waited);
    }
    return 0;
}
