/* The main thread waits about 40 ms on the condition variable `ready`, and then about 40 ms to join
 * the thread that signalled it. */
#include <pthread.h>
#include <unistd.h>

pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static int done;

static void *signal_later(void *unused)
{
    usleep(40000);
    pthread_mutex_lock(&guard);
    done = 1;
    pthread_mutex_unlock(&guard);
    pthread_cond_signal(&ready);
    usleep(40000);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_mutex_lock(&guard);
    pthread_create(&thread, NULL, signal_later, NULL);
    while (!done)
        pthread_cond_wait(&ready, &guard);
    pthread_mutex_unlock(&guard);
    return pthread_join(thread, NULL);
}
