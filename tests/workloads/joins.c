/* The main thread waits about 40 ms on the condition variable `ready`, and then about 40 ms to join
 * the thread that signalled it. */
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
static int done;

/* However late the main thread is, it gets to wait. */
static void let_main_wait(void)
{
    for (char state = 0; state != 'S';) {
        FILE *stat = fopen("/proc/self/stat", "r");
        if (fscanf(stat, "%*d %*s %c", &state) != 1)
            _exit(1);
        fclose(stat);
    }
    usleep(40000);
}

static void *signal_later(void *unused)
{
    let_main_wait();
    pthread_mutex_lock(&guard);
    done = 1;
    pthread_mutex_unlock(&guard);
    pthread_cond_signal(&ready);
    let_main_wait();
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
