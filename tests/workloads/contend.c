/* Two mutexes, each held by the main thread while another thread waits for it: wait_long() waits
 * 10 times for about 30 ms, wait_short() 40 times for about 2 ms. Counting calls blames the wrong
 * lock; adding up the time blames the right one. Prints each lock's address and the waiting time
 * that the program measured itself. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

#define KEEP __attribute__((noinline, noipa))

pthread_mutex_t long_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t short_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int held, taken;
static double long_ms, short_ms;

static double now_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1e3 + t.tv_nsec / 1e6;
}

static void sleep_us(long us)
{
    nanosleep(&(struct timespec){.tv_nsec = us * 1000}, NULL);
}

static inline __attribute__((always_inline)) double pass_through(pthread_mutex_t *lock)
{
    double start = now_ms();
    pthread_mutex_lock(lock);
    double waited = now_ms() - start;
    pthread_mutex_unlock(lock);
    return waited;
}

KEEP void wait_long(void)
{
    long_ms += pass_through(&long_lock);
}
KEEP void wait_short(void)
{
    short_ms += pass_through(&short_lock);
}

KEEP void *waiter(void *unused)
{
    for (int round = 1; round <= 50; round++) {
        while (held != round)
            sleep_us(50);
        if (round <= 10)
            wait_long();
        else
            wait_short();
        taken = round;
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, waiter, NULL);
    for (int round = 1; round <= 50; round++) {
        pthread_mutex_t *lock = round <= 10 ? &long_lock : &short_lock;
        pthread_mutex_lock(lock);
        held = round;
        sleep_us(round <= 10 ? 30000 : 2000);
        pthread_mutex_unlock(lock);
        while (taken != round)
            sleep_us(50);
    }
    pthread_join(thread, NULL);
    printf("long_lock %p %.3f\nshort_lock %p %.3f\n", (void *)&long_lock, long_ms,
           (void *)&short_lock, short_ms);
    return 0;
}
