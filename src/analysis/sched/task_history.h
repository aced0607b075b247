/* The consumer behind `sched latency` and `sched timehist`. It adds up the scheduler's stretches
 * for each task, and gives every switch, wake-up and migration in order. */
#pragma once

#include "analysis/sched/scheduler.h"
#include "base/statistics.h"
#include "pipeline/workers/pipeline.h"

/* The times that a task was runnable and then got a CPU. */
struct delays {
    uint64_t count, total;
    struct interval longest;
};

struct task_totals {
    struct thread_id thread; /* under its last name */
    int32_t parent;          /* -1 if unknown */
    bool is_on_cpu, has_ended;
    struct statistics runs; /* one for each time that it left a CPU */
    uint64_t runtime;       /* by sched:sched_stat_runtime if that was recorded, else as `runs` */
    struct delays delays;
    uint64_t sleep, iowait, preempted; /* its waits, by the state in which it left */
    uint64_t migrations;

    /* Since it last left a CPU. */
    struct interval run, delay;
    uint64_t waited;
    char left_as; /* 0 before the first time */
};

struct cpu_totals {
    uint64_t idle;
    uint64_t last_switch, idle_left; /* 0 if unknown */
    bool has_switched;
};

enum history_kind {
    HISTORY_NONE,
    HISTORY_SWITCH,
    HISTORY_WAKE,
    HISTORY_MIGRATION,
    HISTORY_RUNTIME,
};

struct history_event {
    enum history_kind kind;
    uint64_t time;
    struct sched_site site; /* the task that was running; the idle task has the tid 0 */
    struct thread_id other; /* the next, the woken or the moved task */
    uint32_t from_cpu, to_cpu;
    /* Of a switch: the task's state as ps shows it, how long it had been off its CPU, how much of
     * that it was runnable, and how long it then ran. */
    char state;
    uint64_t wait, delay, run;
};

struct history_source;

/* Set the first part, and leave the rest zeroed. It must not move. */
struct task_history {
    const struct filter *filter;
    bool wants_stacks;
    /* For the events that the filter lets through. May be NULL. */
    void (*on_event)(void *context, const struct history_event *event);
    void *context;

    VECTOR(struct task_totals) tasks; /* in order of appearance */
    VECTOR(struct cpu_totals) cpus;
    struct interval time; /* from the first switch to the last */
    uint64_t duration;    /* how much of that the filter lets through */

    const struct recording *recording;
    const interval_list *ranges;
    struct change_reader reader;
    struct scheduler scheduler;
    VECTOR(struct history_source) sources; /* by event */
    u64_table living, parents;             /* by tid */
    bool has_runtime;
    bool by_records; /* only chosen tasks were traced, so tracepoints miss their arrivals */
};

/* Reads the whole recording. An error if it lacks sched:sched_switch. */
MUST_CHECK struct error *task_history_read(struct task_history *history,
                                           struct recording *recording);
void task_history_deinit(struct task_history *history);

void delays_merge(struct delays *into, const struct delays *from);
