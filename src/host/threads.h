/* The processes and threads that exist now, from /proc. Any of them may be gone a moment later. */
#pragma once

#include <sys/types.h>

#include "base/vector.h"

/* Adds the id of every process, ascending. */
void threads_list_processes(int_list *pids);
/* Adds the ids of a process's threads, ascending. False if there is no such process. */
bool threads_list(pid_t pid, int_list *tids);

/* Adds the children of these processes, theirs, and so on, ascending. The caller's own process and
 * its children are left out, and so are those that have ended. It looks only among `candidates`. */
void threads_list_descendants(const int_list *ancestors, const int_list *candidates,
                              int_list *pids);

/* From a stat file. */
struct thread_stat {
    char state;
    pid_t parent;
    uint32_t cpu; /* that it last ran on */
    uint64_t minor_faults, major_faults;
    bool is_exiting;
    uint64_t user_ns, system_ns;
    uint64_t children_user_ns, children_system_ns; /* of those that were waited for */
    uint64_t start_ns;                             /* since boot */
};

/* Of a thread, or with `whole_process` of all the threads of its process. False if it is gone. */
bool thread_read_stat(pid_t tid, bool whole_process, struct thread_stat *stat);
/* Where the kernel put the program that a process runs. A fork keeps all of it. */
struct program_place {
    struct interval code, data;
    uint64_t stack;
};

/* False if it is gone, or is in the middle of an exec. */
bool thread_read_program_place(pid_t pid, struct program_place *place);
/* The last number on the line of its status file that has this label, such as "PPid". */
int64_t thread_status_number(pid_t tid, const char *label, int64_t fallback);
/* Whether it runs or waits for a CPU. `sleeps` is how often it has slept, or -1 if it is gone. */
bool thread_is_running(pid_t tid, int64_t *sleeps);
/* The process that a thread belongs to, or 0 if it is gone. */
pid_t thread_process(pid_t tid);
/* Whether a thread, or with `whole_process` each thread of its process, is gone or a zombie. */
bool thread_has_ended(pid_t tid, bool whole_process);
/* A thread's name, for the caller to free; NULL if it is gone. */
char *thread_name(pid_t tid);
bool thread_ignores_signal(pid_t tid, int signal);
bool thread_handles_signal(pid_t tid, int signal);
/* Whether the ids that stint sees differ from those in the fields of tracepoints. */
bool threads_in_pid_namespace(void);
