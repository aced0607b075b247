/* Ten times, hold_long() keeps `lock` for 30 ms while two threads wait to take it for a moment in
 * hold_short(). One of those wakes the other, but hold_long() caused both waits. A third thread
 * idles on a condition variable that times out, and a fourth never gets `stuck`. */
#include <pthread.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define ROUNDS 10

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, stuck = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t work = PTHREAD_COND_INITIALIZER;
static atomic_int begun, arrived, done;

KEEP void hold_long(int round)
{
    pthread_mutex_lock(&lock);
    begun = round;
    while (arrived < 2 * round)
        usleep(100);
    usleep(30000);
    pthread_mutex_unlock(&lock);
    while (done < 2 * round)
        usleep(100);
}

KEEP void hold_short(void)
{
    arrived++;
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    done++;
}

KEEP void *contend(void *unused)
{
    for (int round = 1; round <= ROUNDS; round++) {
        while (begun < round)
            usleep(100);
        hold_short();
    }
    return unused;
}

KEEP void *idle(void *unused)
{
    pthread_mutex_t own = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&own);
    while (done < 2 * ROUNDS) {
        struct timespec until;
        clock_gettime(CLOCK_REALTIME, &until);
        until.tv_nsec += 50000000;
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&work, &own, &until);
    }
    return unused;
}

KEEP void *hang(void *unused)
{
    pthread_mutex_lock(&stuck);
    return unused;
}

int main(void)
{
    void *(*const bodies[])(void *) = {contend, contend, idle, hang};
    pthread_t threads[4];
    pthread_mutex_lock(&stuck);
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, bodies[i], NULL);
    for (int round = 1; round <= ROUNDS; round++)
        hold_long(round);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
