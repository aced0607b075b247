/* Threads that never wake. The argument says how they wait, and a line on stdout that they do.
 *
 *     cycle    two threads that each hold the mutex that the other wants, and three idle ones
 *     others   one thread for each other way of waiting
 *     frames   waits under frames that need the frame pointer
 *     fragile  calls that any stop would interrupt; it reports what it noticed when stdin ends
 *     pool N   N idle threads
 */
#define _GNU_SOURCE
#include <alloca.h>
#include <dirent.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noclone))
#define AFTER_CALL() __asm__ volatile("" ::: "memory")

pthread_mutex_t accounts, ledger, queue_lock, twice, abandoned, inheriting, robust, patient, joined,
    retaken;
pthread_cond_t queue_filled, retake;
pthread_rwlock_t table;
sem_t tickets;
static pthread_barrier_t both_hold;
static int quiet_pipe[2];
static volatile int interruptions;

struct job {
    const char *name;
    void (*work)(void);
};

static void *run_job(void *job)
{
    prctl(PR_SET_NAME, ((struct job *)job)->name);
    ((struct job *)job)->work();
    return NULL;
}

static pthread_t start(const char *name, void (*work)(void))
{
    struct job *job = malloc(sizeof *job);
    *job = (struct job){name, work};
    pthread_t thread;
    pthread_create(&thread, NULL, run_job, job);
    return thread;
}

static KEPT void transfer(void)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&ledger);
    AFTER_CALL();
}

static KEPT void audit(void)
{
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&both_hold);
    pthread_mutex_lock(&accounts);
    AFTER_CALL();
}

static KEPT void await_work(void)
{
    pthread_mutex_lock(&queue_lock);
    for (;;)
        pthread_cond_wait(&queue_filled, &queue_lock);
}

#define WAY(name, ...)                                                                             \
    static KEPT void name(void)                                                                    \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        AFTER_CALL();                                                                              \
    }

WAY(lock_twice, pthread_mutex_lock(&twice), pthread_mutex_lock(&twice))
WAY(lock_abandoned, pthread_mutex_lock(&abandoned))
WAY(lock_inheriting, pthread_mutex_lock(&inheriting))
WAY(lock_robust, pthread_mutex_lock(&robust))
WAY(lock_patiently, pthread_mutex_lock(&patient),
    pthread_mutex_timedlock(&patient, &(struct timespec){.tv_sec = time(NULL) + 3600}))
WAY(lock_joined, pthread_mutex_lock(&joined))
WAY(hold_and_join, pthread_mutex_lock(&joined), pthread_join(start("joined", lock_joined), NULL))
WAY(wake_and_keep, pthread_mutex_lock(&retaken), pthread_cond_signal(&retake), pause())
WAY(take_again, pthread_mutex_lock(&retaken), start("keeper", wake_and_keep),
    pthread_cond_wait(&retake, &retaken))
WAY(read_table, pthread_rwlock_rdlock(&table))
WAY(write_table, pthread_rwlock_wrlock(&table))
WAY(take_ticket, sem_wait(&tickets))
WAY(read_pipe, char byte; interruptions += read(quiet_pipe[0], &byte, 1) < 0)
WAY(spin, for (;;) AFTER_CALL())

static void start_others(void)
{
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&inheriting, &kind);
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &kind);
    pthread_mutex_lock(&inheriting);
    pthread_mutex_lock(&robust);
    pthread_rwlock_wrlock(&table);
    pthread_join(start("leaver", lock_abandoned), NULL);
    start("twice", lock_twice);
    start("abandoned", lock_abandoned);
    start("inheriting", lock_inheriting);
    start("robust", lock_robust);
    start("patient", lock_patiently);
    start("joiner", hold_and_join);
    start("retaker", take_again);
    start("table-reader", read_table);
    start("table-writer", write_table);
    start("ticket", take_ticket);
    start("\033[31mreader", read_pipe);
    start("spinner", spin);
}

/* These leave return addresses in the memory that the next call reserves. */
static KEPT void litter(int depth)
{
    char text[40];
    snprintf(text, sizeof text, "%d", depth);
    if (depth)
        litter(depth - 1);
    AFTER_CALL();
}

/* Unlike most of libc, syscall() does not save the frame pointer. */
#define SLEEP_OVER(buffer)                                                                         \
    __asm__ volatile("" : : "r"(buffer) : "memory");                                               \
    syscall(SYS_ppoll, 0, 0, 0, 0)

static volatile size_t varying_size = 3000;

WAY(fixed_frame, char buffer[3000]; SLEEP_OVER(buffer))
WAY(varying_frame, char *buffer = alloca(varying_size); SLEEP_OVER(buffer))
WAY(untouched_frame, char buffer[1 << 20]; SLEEP_OVER(buffer))
static void (*volatile pointer_to_varying)(void) = varying_frame;
WAY(call_fixed, litter(40), fixed_frame())
WAY(call_varying, litter(40), varying_frame())
WAY(call_pointer, litter(40), pointer_to_varying())
WAY(call_untouched, untouched_frame())

static KEPT void descend(int depth)
{
    char buffer[1000];
    if (depth)
        descend(depth - 1);
    SLEEP_OVER(buffer);
}

WAY(call_deep, descend(299))

static void poll_nothing(void)
{
    for (int poller = epoll_create1(0);; interruptions++)
        epoll_wait(poller, &(struct epoll_event){0}, 1, -1);
}

static void await_signal(void)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGUSR1);
    for (;; interruptions++)
        sigwaitinfo(&only, NULL);
}

static int count_awake(void)
{
    int awake = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char path[300], name[32] = "", state = 'S';
        snprintf(path, sizeof path, "/proc/self/task/%s/stat", task->d_name);
        FILE *stat = *task->d_name == '.' ? NULL : fopen(path, "r");
        if (!stat)
            continue;
        if (fscanf(stat, "%*d %31s %c", name, &state) == 2)
            awake += state != 'S' && strcmp(name, "(spinner)") != 0;
        fclose(stat);
    }
    closedir(tasks);
    return awake;
}

int main(int argc, char **argv)
{
    const char *way = argc > 1 ? argv[1] : "cycle";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    pthread_barrier_init(&both_hold, NULL, 2);
    if (pipe(quiet_pipe))
        return 1;
    if (!strcmp(way, "cycle")) {
        start("transfer", transfer);
        start("audit", audit);
    } else if (!strcmp(way, "others")) {
        start_others();
    } else if (!strcmp(way, "frames")) {
        start("fixed", call_fixed);
        start("varying", call_varying);
        start("pointer", call_pointer);
        start("untouched", call_untouched);
        start("deep", call_deep);
    } else if (!strcmp(way, "fragile")) {
        start("poller", poll_nothing);
        start("signals", await_signal);
        start("untouched", call_untouched);
    }
    for (int idle = argc > 2 ? atoi(argv[2]) : !strcmp(way, "cycle") * 3; idle--;)
        start("worker", await_work);
    for (int calm = 0; calm < 3; usleep(2000))
        calm = count_awake() > 1 ? 0 : calm + 1;
    printf("%d\n", getpid());
    fflush(stdout);
    if (argc == 1)
        pause();
    for (char byte; read(0, &byte, 1) > 0;)
        continue;
    printf("%d interruptions\n", interruptions);
}
