#include "base/parallel.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "base/parse.h"

#define MOST_DEFAULT_THREADS 16
#define THREAD_STACK_SIZE ((size_t)4 << 20)

struct jobs {
    atomic_size_t next;
    atomic_uint threads;
    size_t count;
    void (*job)(void *context, size_t index, unsigned thread);
    void *context;
};

static unsigned thread_count;
static atomic_bool forbids_moves;

static void count_threads(void)
{
    const char *setting = getenv("STINT_THREADS");
    uint64_t wanted;
    cpu_set_t usable;
    if (setting && parse_unsigned(setting, &wanted) && wanted)
        thread_count = (unsigned)MIN(wanted, MOST_THREADS);
    else if (!sched_getaffinity(0, sizeof usable, &usable))
        thread_count = (unsigned)MIN(CPU_COUNT(&usable), MOST_DEFAULT_THREADS);
    else
        thread_count = MOST_DEFAULT_THREADS;
}

unsigned parallel_thread_count(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, count_threads);
    return thread_count;
}

bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    sigfillset(&all);
    /* A write to a closed pipe must end the process in the same way on any thread. */
    sigdelset(&all, SIGPIPE);
    /* So must a crash: a fault that is blocked kills without running its handler. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
        sigdelset(&all, faults[i]);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool started = !pthread_create(thread, &attributes, function, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

void threads_forbid_moves(void)
{
    forbids_moves = true;
}

void thread_move(pthread_t thread, enum thread_move move, int cpu)
{
    cpu_set_t usable, wanted;
    if (forbids_moves || cpu < 0 || sched_getaffinity(0, sizeof usable, &usable))
        return;
    if (move == MOVE_OFF) {
        wanted = usable;
        CPU_CLR(cpu, &wanted);
    } else {
        CPU_ZERO(&wanted);
        CPU_SET(cpu, &wanted);
    }
    if (!pthread_setaffinity_np(thread, sizeof wanted, &wanted))
        pthread_setaffinity_np(thread, sizeof usable, &usable);
}

/* The scheduler often leaves a new thread beside its parent for ticks, while other CPUs idle. */
static bool helper_start(pthread_t *thread, void *(*function)(void *), void *argument)
{
    if (!thread_start(thread, function, argument))
        return false;
    thread_move(*thread, MOVE_OFF, sched_getcpu());
    return true;
}

void side_job_start(struct side_job *job, void *(*function)(void *), void *argument)
{
    job->runs = parallel_thread_count() > 1 && helper_start(&job->thread, function, argument);
    if (!job->runs)
        function(argument);
}

void side_job_wait(struct side_job *job)
{
    if (job->runs)
        pthread_join(job->thread, NULL);
    job->runs = false;
}

void mutex_init_inheriting(pthread_mutex_t *lock)
{
    pthread_mutexattr_t inheriting;
    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(lock, &inheriting);
    pthread_mutexattr_destroy(&inheriting);
}

static void work(struct jobs *jobs, unsigned thread)
{
    for (size_t index; (index = atomic_fetch_add(&jobs->next, 1)) < jobs->count;)
        jobs->job(jobs->context, index, thread);
}

static void *helper_main(void *argument)
{
    struct jobs *jobs = argument;
    work(jobs, atomic_fetch_add(&jobs->threads, 1));
    return NULL;
}

void parallel_for(size_t count, void (*job)(void *context, size_t index, unsigned thread),
                  void *context)
{
    struct jobs jobs = {0, 1, count, job, context};
    pthread_t helpers[MOST_THREADS];
    size_t started = 0;
    while (started + 1 < MIN(count, parallel_thread_count()) &&
           helper_start(&helpers[started], helper_main, &jobs))
        started++;
    work(&jobs, 0);
    while (started)
        pthread_join(helpers[--started], NULL);
}

uint64_t clock_ns(int clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}
