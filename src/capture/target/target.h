/* What to observe: a workload, running processes or threads, a user, cgroups, or CPUs. */
#pragma once

#include "base/table.h"
#include "base/warnings.h"
#include "capture/target/workload.h"

struct target_options {
    bool all_cpus;       /* -a */
    int_list cpus;       /* -C */
    int_list pids, tids; /* -p, -t */
    bool descendants;    /* the processes under those of -p too */
    const char *user;    /* -u */
    const char *cgroups; /* -G: one name for all events, or one for each, with commas */
    bool no_inherit;     /* -i */
    /* It is sampled at a low rate, perhaps for months. So the recorder wakes seldom, at an ordinary
     * priority, and sees its end a little late. */
    bool is_leisurely;
};

struct target_thread {
    pid_t pid, tid;
};

typedef VECTOR(struct target_thread) target_thread_list;

struct target {
    const struct target_options *options; /* borrowed */
    bool system_wide;                     /* every task on `cpus`; `threads` is then empty */
    bool is_workload;                     /* the one thread is held before its exec */
    int_list cpus;                        /* online ones, of those that -C selects */
    int_list online;
    target_thread_list threads; /* by ascending tid */
    u64_table earlier;          /* the pids of the whole machine, before attaching */
    const char *command;        /* the workload's, if there is one; borrowed */
    uid_t uid;                  /* of -u */
    struct warnings omissions;  /* what a user may expect in it, and it lacks */
};

/* With no options and no workload (NULL, or pid 0) the target is the whole system, as in perf.
 * With both, the workload only sets how long to observe. -p, -t and -u win over -a, and
 * -C narrows them to some CPUs. */
MUST_CHECK struct error *target_resolve(struct target *target, const struct target_options *options,
                                        const struct workload *workload);
/* Adds the CPUs that are online at this moment, and that -C selects. */
void target_list_cpus(const struct target *target, int_list *cpus);
/* Adds the threads that -p, -t and -u select at this moment, by ascending tid. */
void target_list_threads(const struct target *target, target_thread_list *threads);
/* Adds the running processes that may be observed, ascending; none for a workload. A child that is
 * forked while stint attaches inherits the events, but no record tells of it. */
void target_list_processes(const struct target *target, int_list *pids);
/* The first process or thread that -p or -t names, else 0. */
pid_t target_first_task(const struct target_options *options);
/* Orders a list by tid and drops repeats. */
void target_threads_sort(target_thread_list *threads);
/* Whether everything that -p, -t or --descendants named has exited. False for other targets. */
bool target_has_ended(const struct target *target);
/* A descriptor of the folder of a cgroup, in the hierarchy that perf events use. */
MUST_CHECK struct error *target_open_cgroup(const char *name, int *fd);
void target_deinit(struct target *target);
