/* Programs whose life a capture must not change, and whose work is easy to miss.
 *
 *     lives serve    prints its pid, then the number of each signal that it gets. For each line of
 *                    input it works and prints "done". At the end of the input it exits with 7.
 *     lives quit     exits at once
 *     lives work     works for 200 ms
 *     lives ping     does the same, and then has some pings answered through the FIFOs ctl and ack
 *     lives brief    works for 200 ms in threads that live 0.1 ms, and for 200 ms in one piece
 *     lives crowd    works for 100 ms in each of three threads, all on one CPU */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L

static long cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static inline __attribute__((always_inline)) void burn(long ns, int between_looks)
{
    for (long end = cpu_time() + ns; cpu_time() < end;) {
        for (volatile int i = 0; i < between_looks; i++) {
        }
    }
}

__attribute__((noipa)) static void *request(void *unused)
{
    burn(MS / 10, 5000);
    return unused;
}

__attribute__((noipa)) static void *batch(void *ms)
{
    burn((long)ms * MS, 500000);
    return NULL;
}

static void print_signal(int number)
{
    char line[] = {'0' + number / 10, '0' + number % 10, '\n'};
    if (write(STDOUT_FILENO, line, sizeof line) < 0)
        _exit(1);
}

static int serve(void)
{
    const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGTERM, SIGRTMAX};
    struct sigaction action = {.sa_handler = print_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        sigaction(numbers[i], &action, NULL);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        for (int i = 0; i < 123; i++)
            getppid();
        batch((void *)30);
        dprintf(STDOUT_FILENO, "done\n");
    }
    return 7;
}

static void brief(void)
{
    for (int i = 0; i < 2000; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, request, NULL);
        pthread_join(thread, NULL);
    }
    batch((void *)200);
}

static void crowd(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, batch, (void *)100);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static int ping(void)
{
    int commands = open("ctl", O_WRONLY), answers = open("ack", O_RDONLY);
    for (int i = 0; i < 4; i++) {
        char answer[5];
        if (write(commands, "ping\n", 5) != 5 || read(answers, answer, sizeof answer) != 5)
            return 1;
        usleep(1000);
    }
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    if (!strcmp(mode, "serve"))
        return serve();
    if (!strcmp(mode, "quit"))
        return 0;
    if (!strcmp(mode, "brief"))
        brief();
    else if (!strcmp(mode, "crowd"))
        crowd();
    else
        batch((void *)200);
    return strcmp(mode, "ping") ? 0 : ping();
}
