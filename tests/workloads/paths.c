/* Three threads of one name reach leaf() by three paths: 100, 10 and 3 times, unless told
 * otherwise. leaf() makes one getppid system call, so a tracepoint or a probe gives exact counts.
 * Usage: paths [A B C] */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>

#define KEEP __attribute__((noinline, noipa))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

KEEP long leaf(long tag)
{
    volatile long frame = tag; /* A leaf without locals gets no frame pointer. */
    long result;
    __asm__ volatile("syscall" : "=a"(result) : "a"(SYS_getppid) : "rcx", "r11", "memory");
    return result > 0 ? frame : -1;
}

KEEP void recurse(int depth)
{
    if (depth > 0)
        recurse(depth - 1);
    else
        leaf(3);
    NO_TAIL_CALL();
}

KEEP void via_a(void)
{
    leaf(1);
    NO_TAIL_CALL();
}
KEEP void via_b(void)
{
    leaf(2);
    NO_TAIL_CALL();
}
KEEP void via_c(void)
{
    recurse(4);
    NO_TAIL_CALL();
}

struct job {
    void (*path)(void);
    long times;
};

KEEP void *worker(void *arg)
{
    const struct job *job = arg;
    for (long i = 0; i < job->times; i++)
        job->path();
    return NULL;
}

int main(int argc, char **argv)
{
    struct job jobs[] = {{via_a, 100}, {via_b, 10}, {via_c, 3}};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++) {
        if (argc == 4)
            jobs[i].times = atol(argv[i + 1]);
        pthread_create(&threads[i], NULL, worker, &jobs[i]);
    }
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
