/* What a recorder has to cope with, chosen by the first argument; see `modes`. Each call of
 * `flagged` makes one madvise and one getppid system call, so tracepoints give exact counts.
 * -DMARKED=NAME renames it. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")
#ifndef MARKED
#define MARKED marked
#endif

static KEEP void MARKED(void)
{
    static volatile char page[65536] __attribute__((aligned(65536)));
    madvise((void *)page, sizeof page, MADV_DONTNEED);
    page[0] = 1;
    syscall(SYS_getppid);
    NO_TAIL_CALL();
}

KEEP void repeat(long times)
{
    while (times--)
        MARKED();
}

volatile long watched;

static int64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

KEEP void compute(long milliseconds)
{
    int64_t end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int i = 0; i < 100000; i++)
            continue;
    }
}

KEEP void descend(long frames, long bytes, long calls)
{
    volatile char *room = alloca(bytes);
    for (long i = 0; i < bytes; i += 1024)
        room[i] = 0;
    if (frames > 1) {
        descend(frames - 1, bytes, calls);
    } else {
        repeat(calls);
        compute(60);
    }
    room[0] = 1;
}

KEEP void sleep_long(void)
{
    usleep(600000);
    NO_TAIL_CALL();
}

KEEP void sleep_short(void)
{
    for (int i = 0; i < 100; i++)
        usleep(1000);
}

static void run_deep(char **words)
{
    printf("%d\n", getpid());
    fflush(stdout);
    descend(atol(words[0]), atol(words[1]), words[2] ? atol(words[2]) : 5);
}

static void run_wall(char **words)
{
    void (*const sleeps[])(void) = {sleep_long, sleep_short};
    int64_t start = now(CLOCK_MONOTONIC);
    compute(300);
    printf("%ld", now(CLOCK_MONOTONIC) - start);
    for (int i = 0; i < 2; i++) {
        start = now(CLOCK_MONOTONIC);
        sleeps[i]();
        printf(" %ld", now(CLOCK_MONOTONIC) - start);
    }
}

static void run_calls(char **words)
{
    repeat(atol(words[0]));
    for (long i = 0; i < atol(words[0]); i++)
        watched = i;
}

static void run_gated(char **words)
{
    printf("%d\n", getpid());
    for (char line[64]; !fflush(stdout) && fgets(line, sizeof line, stdin); puts("done"))
        repeat(atol(line));
}

static void run_hollow(char **words)
{
    volatile char unwritten[40000];
    unwritten[0] = 0;
    run_gated(words);
    watched = unwritten[0];
}

static void run_laden(char **words)
{
    volatile char written[50000];
    for (size_t i = 0; i < sizeof written; i += 1024)
        written[i] = 0;
    run_gated(words);
    watched = written[0];
}

KEEP void *synchronise(void *folder)
{
    FILE *file = fdopen(open(folder, O_TMPFILE | O_WRONLY, 0600), "w");
    for (int i = 0; i < 10; i++) {
        fputc('x', file);
        fflush(file);
        fsync(fileno(file));
    }
    return NULL;
}

static void run_sync(char **words)
{
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, synchronise, words[0]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

static pthread_barrier_t gate;

static void *pass_by(void *unused)
{
    return NULL;
}

static void *come_and_go(void *unused)
{
    for (pthread_t thread; !watched; usleep(200)) {
        if (!pthread_create(&thread, NULL, pass_by, NULL))
            pthread_join(thread, NULL);
    }
    return NULL;
}

static void *wait_at_gate(void *unused)
{
    pthread_barrier_wait(&gate);
    syscall(SYS_getppid);
    return NULL;
}

static void run_crowd(char **words)
{
    long count = atol(words[0]);
    pthread_t threads[count + 1];
    pthread_barrier_init(&gate, NULL, count + 1);
    for (long i = 0; i <= count; i++)
        pthread_create(&threads[i], NULL, i ? wait_at_gate : come_and_go, NULL);
    printf("%d\n", getpid());
    fflush(stdout);
    watched = getchar() | 1;
    pthread_barrier_wait(&gate);
    for (long i = 0; i <= count; i++)
        pthread_join(threads[i], NULL);
}

static void run_forks(char **words)
{
    for (long i = 0; i < atol(words[0]); i++) {
        if (!fork()) {
            syscall(SYS_getppid);
            _exit(0);
        }
        wait(NULL);
    }
}

static void run_reuse(char **words)
{
    for (pid_t pid = 0; *words; words++) {
        struct clone_args how = {.exit_signal = SIGCHLD};
        if (pid) {
            how.set_tid = (uintptr_t)&pid;
            how.set_tid_size = 1;
        }
        pid = syscall(SYS_clone3, &how, sizeof how);
        if (pid <= 0)
            _exit(pid || execl(*words, *words, "calls", "3", NULL));
        wait(NULL);
    }
}

static void *replace_process(void *words)
{
    repeat(2);
    execv(*(char **)words, words);
    exit(1);
}

static void run_exec(char **words)
{
    pthread_t thread;
    pthread_create(&thread, NULL, replace_process, words);
    pthread_join(thread, NULL);
}

static void run_load(char **words)
{
    for (; *words; words++) {
        void *library = dlopen(*words, RTLD_NOW);
        void (*function)(long) = dlsym(library, "repeat");
        printf("%p\n", function);
        function(3);
        dlclose(library);
    }
}

static const struct {
    const char *name;
    void (*run)(char **words);
} modes[] = {
    {"calls", run_calls},   /* N: so many marked calls, and writes of `watched` */
    {"deep", run_deep},     /* FRAMES BYTES [N]: prints its pid; calls and computes there */
    {"wall", run_wall},     /* computes, sleeps once, sleeps often; prints each one's nanoseconds */
    {"gated", run_gated},   /* prints its pid; for each number read, makes the calls and answers */
    {"hollow", run_hollow}, /* the same, under stack pages that it never touches */
    {"laden", run_laden},   /* the same, under 50 KB of stack that it has written */
    {"sync", run_sync},     /* FOLDER: three threads write there and call fsync ten times each */
    {"crowd", run_crowd},   /* N: prints its pid; on input, N threads make one system call each */
    {"forks", run_forks},   /* N: so many children make one system call each */
    {"reuse", run_reuse},   /* PROGRAM...: runs each as `calls 3`, all under one pid */
    {"exec", run_exec},     /* COMMAND...: a second thread makes two calls and executes it */
    {"load", run_load},     /* LIBRARY...: loads each, has it make three calls, and unloads it */
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
        if (!strcmp(argv[1], modes[i].name)) {
            modes[i].run(argv + 2);
            return 0;
        }
    }
    return 2;
}
