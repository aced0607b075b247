/* Runs independent jobs on the CPUs that this process may use. */
#pragma once

#include <pthread.h>

#include "base/common.h"

#define MOST_THREADS 64

/* STINT_THREADS if set, else the usable CPUs up to 16; never more than MOST_THREADS. */
unsigned parallel_thread_count(void);

/* Calls job(context, index, thread) for each index below `count`, starting them in ascending
 * order, and returns when all are done. `thread` is below parallel_thread_count(); 0 is the
 * caller. If no thread can be started, the caller does everything. */
void parallel_for(size_t count, void (*job)(void *context, size_t index, unsigned thread),
                  void *context);

/* Work that goes on beside the caller's. Zeroed is none. */
struct side_job {
    pthread_t thread;
    bool runs;
};

/* With only one thread allowed, or none to be had, it is done before this returns. */
void side_job_start(struct side_job *job, void *(*function)(void *), void *argument);
void side_job_wait(struct side_job *job);

enum thread_move {
    MOVE_OFF,
    MOVE_ONTO,
};

/* Moves a thread off or onto one of the caller's CPUs. The scheduler is free to move it back. */
void thread_move(pthread_t thread, enum thread_move move, int cpu);
/* From now on, only the scheduler moves threads. */
void threads_forbid_moves(void);

/* Starts a thread with a modest stack and all signals blocked. */
bool thread_start(pthread_t *thread, void *(*function)(void *), void *argument);

/* A lock whose holder runs at the priority of the threads that wait for it. */
void mutex_init_inheriting(pthread_mutex_t *lock);

uint64_t clock_ns(int clock);
/* CLOCK_MONOTONIC. */
uint64_t monotonic_ns(void);

static inline struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_SECOND),
                             .tv_nsec = (long)(ns % NS_PER_SECOND)};
}
