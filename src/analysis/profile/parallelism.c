#include "analysis/profile/parallelism.h"

struct error *parallelism_check(const struct recording *recording)
{
    const struct event_table *events = &recording->info.events;
    if (events_have_wall_clock(events))
        return error_create("%s is a wall-clock profile, and parallelism is for CPU time; use "
                            "--critical-path, or record with --switch-events in place of --wall",
                            recording->name);
    vector_for_each (event, &events->list) {
        if ((*event)->attr.context_switch && events->timed)
            return NULL;
    }
    return error_create("%s does not say when threads ran, which parallelism and latency need; "
                        "record with --switch-events",
                        recording->name);
}

bool presence_change_from(const struct side_record *side, struct presence_change *change)
{
    switch (side->record.type) {
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
        *change = (struct presence_change){
            side->tid,
            side->record.misc & PERF_RECORD_MISC_SWITCH_OUT ? PRESENCE_OFF_CPU : PRESENCE_ON_CPU};
        return true;
    case PERF_RECORD_EXIT:
        *change = (struct presence_change){side->subject_tid, PRESENCE_EXITED};
        return true;
    case PERF_RECORD_FORK: /* One without a time was made up for a thread that may be running. */
        *change = (struct presence_change){side->subject_tid, PRESENCE_FORKED};
        return side->time != 0;
    default:
        return false;
    }
}

/* Thread 0 is an idle CPU, and -1 a thread that has given up its id. */
void parallelism_apply(struct parallelism *parallelism, struct presence_change change)
{
    if (change.tid <= 0)
        return;
    struct u64_entry *known = u64_table_get(&parallelism->presences, (uint64_t)change.tid);
    /* Its last switch is missing, or has no id, so it must not count again. */
    if (known->value == PRESENCE_EXITED && change.presence != PRESENCE_FORKED)
        return;
    parallelism->running -= known->value == PRESENCE_ON_CPU;
    parallelism->running += change.presence == PRESENCE_ON_CPU;
    known->value = change.presence;
}

uint32_t parallelism_at_sample(struct parallelism *parallelism, int32_t tid, uint32_t cpus)
{
    const struct u64_entry *known = u64_table_find(&parallelism->presences, (uint64_t)tid);
    /* It ran when the capture began. */
    if (!known)
        parallelism_apply(parallelism, (struct presence_change){tid, PRESENCE_ON_CPU});
    uint32_t count = parallelism->running + (known && known->value != PRESENCE_ON_CPU);
    return MAX(1, cpus ? MIN(count, cpus) : count);
}

void parallelism_deinit(struct parallelism *parallelism)
{
    table_deinit(&parallelism->presences);
    parallelism->running = 0;
}
