#include "capture/target/cpu_account.h"

#include "host/threads.h"

struct cpu_time target_cpu_time(const struct target *target, const struct workload *workload)
{
    if (target->is_workload && workload->reaped)
        return workload->cpu_time;
    struct cpu_time total = {0};
    vector_for_each (thread, &target->threads) {
        struct thread_stat stat;
        if (thread->tid == thread->pid && !target->options->tids.count &&
            thread_read_stat(thread->pid, true, &stat)) {
            total.user += stat.user_ns + stat.children_user_ns;
            total.system += stat.system_ns + stat.children_system_ns;
        }
    }
    return total;
}
