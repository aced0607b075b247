#include "host/threads.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/table.h"

/* The kernel gives the namespace that it boots in this inode. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCu
#define TASK_FLAG_EXITING 0x4

static bool list_numbers(const char *path, int_list *numbers)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    for (struct dirent *entry; (entry = readdir(folder));) {
        uint64_t number;
        if (parse_unsigned(entry->d_name, &number) && number <= INT_MAX)
            vector_push(numbers, (int)number);
    }
    closedir(folder);
    int_list_sort_unique(numbers);
    return true;
}

void threads_list_processes(int_list *pids)
{
    list_numbers("/proc", pids);
}

bool threads_list(pid_t pid, int_list *tids)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    return list_numbers(path, tids);
}

bool thread_read_stat(pid_t tid, bool whole_process, struct thread_stat *stat)
{
    AUTO_FREE char *text = whole_process ? file_read_text("/proc/%d/stat", tid)
                                         : file_read_text("/proc/%d/task/%d/stat", tid, tid);
    /* The name comes first, and may hold anything. */
    const char *fields = text ? strrchr(text, ')') : NULL;
    uint64_t flags, user, system, children_user, children_system, start;
    if (!fields ||
        sscanf(fields,
               ") %c %d %*s %*s %*s %*s %" SCNu64 " %" SCNu64 " %*s %" SCNu64 " %*s %" SCNu64
               " %" SCNu64 " %" SCNu64 " %" SCNu64 " %*s %*s %*s %*s %" SCNu64
               " %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu32,
               &stat->state, &stat->parent, &flags, &stat->minor_faults, &stat->major_faults, &user,
               &system, &children_user, &children_system, &start, &stat->cpu) != 11)
        return false;
    stat->is_exiting = flags & TASK_FLAG_EXITING;
    uint64_t tick = NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    stat->user_ns = user * tick;
    stat->system_ns = system * tick;
    stat->children_user_ns = children_user * tick;
    stat->children_system_ns = children_system * tick;
    stat->start_ns = start * tick;
    return true;
}

bool thread_read_program_place(pid_t pid, struct program_place *place)
{
    AUTO_FREE char *text = file_read_text("/proc/%d/stat", pid);
    const char *fields = text ? strrchr(text, ')') : NULL;
    return fields &&
           sscanf(
               fields,
               ") %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s"
               " %*s %*s %*s %" SCNu64 " %" SCNu64 " %" SCNu64 " %*s %*s %*s %*s %*s %*s %*s %*s"
               " %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64 " %" SCNu64,
               &place->code.from, &place->code.until, &place->stack, &place->data.from,
               &place->data.until) == 5 &&
           place->stack && place->data.until;
}

struct kinship {
    pid_t pid, parent;
};

void threads_list_descendants(const int_list *ancestors, const int_list *candidates, int_list *pids)
{
    AUTO_TABLE u64_table family = {0};
    vector_for_each (pid, ancestors)
        u64_table_get(&family, (uint64_t)*pid);
    AUTO_VECTOR VECTOR(struct kinship) others = {0};
    struct thread_stat stat;
    vector_for_each (pid, candidates) {
        if (*pid != getpid() && thread_read_stat(*pid, false, &stat))
            vector_push(&others, (struct kinship){*pid, stat.parent});
    }
    /* Ids wrap round, so a child may come before its parent. */
    for (size_t known = 0; known != family.count;) {
        known = family.count;
        vector_for_each (other, &others) {
            if (!u64_table_find(&family, (uint64_t)other->parent) ||
                u64_table_find(&family, (uint64_t)other->pid))
                continue;
            u64_table_get(&family, (uint64_t)other->pid);
            if (!thread_has_ended(other->pid, true))
                vector_push(pids, other->pid);
        }
    }
    int_list_sort_unique(pids);
}

static int64_t number_in_status(const char *status, const char *label, int64_t fallback)
{
    AUTO_FREE char *start = xasprintf("\n%s:", label);
    const char *line = status ? strstr(status, start) : NULL;
    if (!line)
        return fallback;
    const char *last = strchrnul(line + 1, '\n');
    while (last[-1] >= '0' && last[-1] <= '9')
        last--;
    return strtoll(last, NULL, 10);
}

int64_t thread_status_number(pid_t tid, const char *label, int64_t fallback)
{
    AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);
    return number_in_status(status, label, fallback);
}

bool thread_is_running(pid_t tid, int64_t *sleeps)
{
    AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);
    *sleeps = number_in_status(status, "voluntary_ctxt_switches", -1);
    return status && strstr(status, "\nState:\tR");
}

pid_t thread_process(pid_t tid)
{
    return (pid_t)thread_status_number(tid, "Tgid", 0);
}

bool thread_has_ended(pid_t tid, bool whole_process)
{
    struct thread_stat stat;
    if (thread_read_stat(tid, false, &stat) && stat.state != 'Z' && stat.state != 'X')
        return false;
    /* A main thread that has exited stays a zombie while the others run. */
    return !whole_process || thread_status_number(tid, "Threads", 0) <= 1;
}

char *thread_name(pid_t tid)
{
    return file_read_text("/proc/%d/comm", tid);
}

static bool set_has_signal(pid_t tid, const char *label, int signal)
{
    AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);
    const char *line = status ? strstr(status, label) : NULL;
    return line && strtoull(line + strlen(label), NULL, 16) >> (signal - 1) & 1;
}

bool thread_ignores_signal(pid_t tid, int signal)
{
    return set_has_signal(tid, "\nSigIgn:", signal);
}

bool thread_handles_signal(pid_t tid, int signal)
{
    return set_has_signal(tid, "\nSigCgt:", signal);
}

bool threads_in_pid_namespace(void)
{
    struct stat status;
    return !stat("/proc/self/ns/pid", &status) && status.st_ino != FIRST_PID_NAMESPACE;
}
