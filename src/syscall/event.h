/* System calls as every way of capturing them hands them on. All of it is borrowed, and valid only
 * during the callback that receives it. */
#pragma once

#include <sys/types.h>

#include "base/statistics.h"
#include "syscall/syscall.h"

/* The path of the calls that have none. */
#define NO_DESCRIPTOR "[no descriptor]"
/* A server may see millions of sockets, so those that come after this many share one row. */
#define MOST_PATHS 30000
#define FURTHER_PATHS "[further paths]"

struct traced_thread {
    uint64_t identity; /* tells apart threads that had the same tid */
    pid_t pid, tid;
    const char *name, *process_name;
    const char *cgroup;      /* NULL if unknown */
    const char *path;        /* in a summary by path: what these of its calls used, or NULL */
    const char *file, *host; /* of a recording; NULL for a live capture */
};

struct traced_frame {
    const char *function; /* NULL if unknown */
    const char *object;   /* NULL for a frame that is no code, such as [truncated] */
    uint64_t offset;
};

struct traced_stack {
    const struct traced_frame *frames; /* leaf first */
    size_t count;
};

/* A page fault, a tracepoint or a signal. */
struct traced_event {
    uint64_t time;
    const char *name;
    const char *text; /* what follows the name; already escaped */
    struct traced_stack stack;
};

/* One call, or the half of it that was seen. */
struct syscall_event {
    enum arch arch;
    int64_t number;
    bool entered, exited;
    bool was_found; /* its thread already slept in it: the entry was not seen, but has arguments */
    uint64_t start, end; /* a missing half stands at the edge of what was observed */
    uint64_t arguments[SYSCALL_MOST_ARGUMENTS];
    int64_t result;
    struct bytes contents; /* what was copied for its arguments: see contents.h */
    /* For a summary by path: what it counts for, if anything, and how much it moved. */
    const char *paths[2];
    uint64_t bytes;
    struct traced_stack stack;
};

/* Calls of one thread with the same number and outcome. */
struct syscall_tally {
    enum arch arch;
    int64_t number;
    int error;                   /* the errno of all `durations`, or 0 */
    struct statistics durations; /* without a histogram */
    unsigned bucket;             /* of all `durations`, if percentiles were asked for */
    uint64_t unfinished;
    uint64_t events; /* entries and exits */
    /* For a summary by path. A transfer is tallied for both of its ends, the second as an echo. */
    const char *path;
    uint64_t bytes;
    bool is_echo;
};

struct thread_usage {
    uint64_t runtime, major_faults, minor_faults;
};

static inline void thread_usage_add(struct thread_usage *sum, const struct thread_usage *usage)
{
    sum->runtime += usage->runtime;
    sum->major_faults += usage->major_faults;
    sum->minor_faults += usage->minor_faults;
}

/* What has been used beyond `*before`, which then catches up. */
static inline struct thread_usage thread_usage_advance(struct thread_usage *before,
                                                       const struct thread_usage *now)
{
    struct thread_usage growth = {
        now->runtime - MIN(now->runtime, before->runtime),
        now->major_faults - MIN(now->major_faults, before->major_faults),
        now->minor_faults - MIN(now->minor_faults, before->minor_faults),
    };
    thread_usage_add(before, &growth);
    return growth;
}

/* --failure and --duration. */
struct syscall_filter {
    bool failures_only;
    uint64_t shortest;
};

struct syscall_sink {
    void *context;
    /* Each is NULL if it is not wanted. The latest names of a thread stand. */
    void (*tally)(void *context, const struct traced_thread *thread,
                  const struct syscall_tally *tally);
    /* What the thread has used since the last time; also called just to rename it. */
    void (*usage)(void *context, const struct traced_thread *thread,
                  const struct thread_usage *usage);
    /* The thread has exited, and nothing more of it follows. */
    void (*end)(void *context, const struct traced_thread *thread);
    void (*line)(void *context, const struct traced_thread *thread,
                 const struct syscall_event *event);
    void (*signal)(void *context, const struct traced_thread *thread,
                   const struct traced_event *event);
    /* Narrows the lines or, if there are none, the tallies. */
    struct syscall_filter filter;
    uint64_t *lost; /* set to how many events are missing so far; may be NULL */
};

static inline int syscall_event_errno(const struct syscall_event *event)
{
    return event->exited ? syscall_errno(event->result) : 0;
}

static inline bool syscall_filter_passes(const struct syscall_filter *filter, uint64_t duration,
                                         int error)
{
    return duration >= filter->shortest && (error || !filter->failures_only);
}

/* A 32-bit program's result, whose upper half may hold anything. */
static inline int64_t syscall_result_of_32_bits(uint64_t raw)
{
    return syscall_errno((int32_t)raw) ? (int64_t)(int32_t)raw : (int64_t)(uint32_t)raw;
}

struct syscall_tally syscall_event_tally(const struct syscall_event *event);
/* `info` is the start of a siginfo in this machine's layout, or just the signal's number. */
void syscall_sink_signal(const struct syscall_sink *sink, const struct traced_thread *thread,
                         uint64_t time, struct bytes info);
/* Hands one call to whichever of `tally` and `line` wants it. */
void syscall_sink_deliver(const struct syscall_sink *sink, const struct traced_thread *thread,
                          const struct syscall_event *event);
