/* switcher [TURNS [WORK]]: two threads take turns through pipes, and each does WORK multiplications
 * in its turn, about 50 µs by default. Prints how many milliseconds that took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long turns = 20000, work = 45000;
static int pipes[2][2];

__attribute__((noipa)) static unsigned long compute(void)
{
    unsigned long value = 1;
    for (long i = 0; i < work; i++) {
        value = value * 6364136223846793005ul + 1;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

__attribute__((noipa)) static void *play(void *side)
{
    char token = 0;
    for (long i = 0; i < turns / 2 && read(pipes[!!side][0], &token, 1) == 1; i++) {
        token = (char)compute();
        if (write(pipes[!side][1], &token, 1) != 1)
            break;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    turns = argc > 1 ? atol(argv[1]) : turns;
    work = argc > 2 ? atol(argv[2]) : work;
    struct timespec start, end;
    pthread_t other;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (pipe(pipes[0]) || pipe(pipes[1]) || write(pipes[0][1], "", 1) != 1)
        return 1;
    pthread_create(&other, NULL, play, pipes);
    play(NULL);
    pthread_join(other, NULL);
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld ms\n",
           (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000);
    return 0;
}
