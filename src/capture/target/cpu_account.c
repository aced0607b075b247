#include "capture/target/cpu_account.h"

#include "host/threads.h"

static void add_process(struct cpu_time *total, pid_t pid)
{
    struct thread_stat stat;
    if (!thread_read_stat(pid, true, &stat))
        return;
    total->user += stat.user_ns + stat.children_user_ns;
    total->system += stat.system_ns + stat.children_system_ns;
}

static struct cpu_time time_of_roots(const struct target *target, const struct workload *workload)
{
    if (target->is_workload && workload->reaped)
        return workload->cpu_time;
    struct cpu_time total = {0};
    vector_for_each (thread, &target->threads) {
        if (thread->tid == thread->pid && !target->options->tids.count)
            add_process(&total, thread->pid);
    }
    return total;
}

/* A child's time passes to its parent when it is reaped. Parents are read first, so that it cannot
 * count twice. */
struct cpu_time target_cpu_time(const struct task_log *log)
{
    struct cpu_time total = time_of_roots(log->target, log->workload);
    AUTO_VECTOR int_list descendants = {0};
    task_log_list_descendants(log, &descendants);
    vector_for_each (pid, &descendants)
        add_process(&total, *pid);
    return total;
}
