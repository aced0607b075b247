/* Follows the births, names and deaths of a target's tasks, to find the work that its events miss:
 * tasks that are too brief to be sampled, programs from which the kernel removed the events, and
 * processes that outlive the command. Memory follows the tasks that are alive. One thread. */
#pragma once

#include "base/warnings.h"
#include "capture/target/target.h"
#include "event/side_record.h"

#define TASK_NAME_SIZE 16

struct task_name {
    char text[TASK_NAME_SIZE];
};

/* A task that is no longer observed. */
struct departed_task {
    int32_t pid, tid;
    struct task_name name;
    uint64_t lifetime; /* UINT64_MAX if its birth was not seen */
    /* Not 0 for a process that runs on without events: CPU time that it may have used unseen since
     * it was last reported. No record has given it this name. */
    uint64_t unseen_time;
};

struct task_news;
struct logged_task;

/* Set the first part, and leave the rest zeroed. */
struct task_log {
    const struct target *target;
    const struct workload *workload;
    struct warnings *warnings;
    void (*on_departure)(void *context, const struct departed_task *task); /* may be NULL */
    void *context;

    VECTOR(struct task_news) news;
    TABLE(struct logged_task) tasks;
    int_list departing; /* processes that may be running on without events */
    bool saw_first_exec, has_losses;
};

/* It needs the records of tasks, names and executable mappings, in any order. */
void task_log_add(struct task_log *log, const struct side_record *side);
/* All records from before `time`, by the events' clock, have been added. */
void task_log_settle(struct task_log *log, uint64_t time);
/* Appends the processes that began under the target and still run, the oldest first. */
void task_log_list_descendants(const struct task_log *log, int_list *pids);
/* After the last record. */
void task_log_finish(struct task_log *log);
void task_log_deinit(struct task_log *log);

/* `survivors` says what still runs, as in "2 threads". */
void warn_of_survivors(struct warnings *warnings, const struct workload *workload,
                       const char *survivors);
