/* Starts COUNT threads, or processes, one after another. Each calls getppid once and ends; every
 * other one first names itself "odd". A thread named "elder" waits in one read all the while.
 * Usage: mayflies threads|processes COUNT */
#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static int gate[2];

static __attribute__((noinline)) void *live_briefly(void *is_odd)
{
    if (is_odd)
        prctl(PR_SET_NAME, "odd");
    getppid();
    return NULL;
}

static __attribute__((noinline)) void *live_long(void *unused)
{
    char byte;
    getppid();
    prctl(PR_SET_NAME, "elder");
    return read(gate[0], &byte, 1) == 1 ? unused : NULL;
}

int main(int argc, char **argv)
{
    pthread_t elder, thread;
    if (argc < 3 || pipe(gate) || pthread_create(&elder, NULL, live_long, NULL))
        return 2;
    for (long i = 0; i < atol(argv[2]); i++) {
        void *is_odd = i % 2 ? gate : NULL;
        if (argv[1][0] == 't') {
            pthread_create(&thread, NULL, live_briefly, is_odd);
            pthread_join(thread, NULL);
        } else if (fork()) {
            wait(NULL);
        } else {
            _exit(live_briefly(is_odd) != NULL);
        }
    }
    return write(gate[1], "", 1) != 1 || pthread_join(elder, NULL);
}
