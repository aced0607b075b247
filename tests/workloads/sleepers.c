/* 40 threads each sleep 3 times, all at once. */
#include <pthread.h>
#include <unistd.h>

static pthread_barrier_t start;

static void *sleep_thrice(void *unused)
{
    pthread_barrier_wait(&start);
    for (int i = 0; i < 3; i++)
        usleep(200000);
    return unused;
}

int main(void)
{
    pthread_t threads[40];
    pthread_barrier_init(&start, NULL, 40);
    for (int i = 0; i < 40; i++)
        pthread_create(&threads[i], NULL, sleep_thrice, NULL);
    for (int i = 0; i < 40; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
