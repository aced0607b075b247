#include "capture/syscalls/ptrace/tracees.h"

struct tracee *tracees_find(const struct syscall_tracer *tracer, pid_t tid)
{
    const struct u64_entry *entry = u64_table_find(&tracer->tracees, (uint64_t)tid);
    return entry ? entry->pointer : NULL;
}

struct tracee *tracees_add(struct syscall_tracer *tracer, pid_t tid)
{
    struct tracee *tracee = tracee_create(&tracer->setup, tid, ++tracer->last_identity);
    tracee->muted |= tracer->finished;
    return u64_table_get(&tracer->tracees, (uint64_t)tid)->pointer = tracee;
}

void tracees_remove(struct syscall_tracer *tracer, struct tracee *tracee)
{
    tracer->unclaimed -= tracee->unclaimed;
    table_remove(&tracer->tracees, &(uint64_t){(uint64_t)tracee->thread.tid});
    tracer->setup.sink->end(tracer->setup.sink->context, &tracee->thread);
    tracee_destroy(tracee);
}
