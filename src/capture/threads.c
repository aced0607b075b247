#include "capture/threads.h"

#include <dirent.h>
#include <limits.h>

#include "base/file.h"
#include "base/parse.h"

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

/* What follows `label` in a status file, or "". */
static const char *status_field(const char *status, const char *label)
{
    const char *found = status ? strstr(status, label) : NULL;
    return found ? found + strlen(label) : "";
}

pid_t thread_process(pid_t tid)
{
    AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);
    return (pid_t)strtol(status_field(status, "\nTgid:\t"), NULL, 10);
}

bool thread_has_ended(pid_t tid, bool whole_process)
{
    AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);
    char state = *status_field(status, "\nState:\t");
    if (state && state != 'Z' && state != 'X')
        return false;
    /* A main thread that has exited stays a zombie while the others run. */
    return !whole_process || strtol(status_field(status, "\nThreads:\t"), NULL, 10) <= 1;
}

char *thread_name(pid_t tid)
{
    return file_read_text("/proc/%d/comm", tid);
}
