/* Where every way of tracing ends: it fills the summary, cuts it into intervals, and passes lines
 * on to a view. One thread at a time. */
#pragma once

#include "analysis/syscalls/syscall_report.h"

enum syscall_capture {
    CAPTURE_AUTO,
    CAPTURE_BPF,
    CAPTURE_RINGS,
    CAPTURE_PTRACE,
    CAPTURE_FILE,
};

struct syscall_collector;

/* A view. Any function may be NULL. What they receive is valid only during the call. */
struct syscall_observer {
    void *context;
    /* `slow_because` says why nothing faster than ptrace could be used, or is NULL. */
    void (*begin)(void *context, const struct syscall_collector *collector,
                  const char *slow_because);
    /* Lines are captured only if this is set. False ends the trace. */
    bool (*line)(void *context, const struct traced_thread *thread,
                 const struct syscall_event *event);
    /* The same for the page faults, tracepoints and signals among them. */
    bool (*event)(void *context, const struct traced_thread *thread,
                  const struct traced_event *event);
    /* `recent` holds the interval, and `whole` all of them so far. */
    void (*interval)(void *context, const struct syscall_collector *collector,
                     struct interval span);
    /* Called at least ten times a second during a live trace. False ends it. */
    bool (*idle)(void *context);
    void (*end)(void *context, const struct syscall_collector *collector);
};

struct syscall_collector_options {
    bool summary, percentiles;
    bool signals;         /* get lines, where there are any */
    const char *host;     /* of a live trace */
    uint64_t interval_ns; /* 0 for none */
    uint64_t delay_ns;    /* what ends before this is left out */
    struct syscall_filter filter;
    enum summary_mode mode; /* of the reports to come; what they do not show is not kept */
};

struct syscall_collector {
    struct syscall_collector_options options;
    const struct syscall_observer *observer;
    struct syscall_sink sink;
    enum syscall_capture capture;
    struct syscall_summary recent, whole;
    uint64_t epoch;  /* grows whenever indices into `recent` lose their meaning */
    u64_table ended; /* identities of threads that wait to be folded */
    size_t fold_at;
    struct interner paths; /* that have rows */
    bool has_further_paths;
    uint64_t start, interval_start;
    uint64_t next_cut;      /* when syscall_collector_cut is due; UINT64_MAX for never */
    uint64_t last_identity; /* of the threads of all recordings */
    uint64_t lost;          /* events, so far */
    bool delaying;
    bool stopped; /* the observer has had enough */
};

/* The collector must not move afterwards. */
void syscall_collector_init(struct syscall_collector *collector,
                            const struct syscall_collector_options *options,
                            const struct syscall_observer *observer);
/* Called again for each further recording. */
void syscall_collector_begin(struct syscall_collector *collector, enum syscall_capture capture,
                             uint64_t now, const char *slow_because);
/* Ends the delay or an interval, which empties `recent`. `now` is at or after `next_cut`. */
void syscall_collector_cut(struct syscall_collector *collector, uint64_t now);
/* Nothing more will be added for this thread. */
void syscall_collector_end_thread(struct syscall_collector *collector,
                                  const struct traced_thread *thread);
void syscall_collector_event(struct syscall_collector *collector,
                             const struct traced_thread *thread, const struct traced_event *event);
/* Whether a live trace should go on. */
bool syscall_collector_idle(struct syscall_collector *collector);
void syscall_collector_end(struct syscall_collector *collector, uint64_t now);
void syscall_collector_deinit(struct syscall_collector *collector);
