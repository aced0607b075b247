#include "capture/count/task_tracker.h"

#include <time.h>

#include "base/parallel.h"
#include "capture/target/engine.h"

#define RING_BYTES ((size_t)128 << 10)
#define TICK (25 * NS_PER_MS)
/* It takes a descriptor for each thread on each CPU. */
#define MOST_DESCRIPTORS 1024

static struct error *open_events(struct task_tracker *tracker, struct target *target)
{
    TRY(event_specs_parse("dummy:u", &tracker->specs));
    struct perf_event_attr *attr = &tracker->specs.items[0].attr;
    attr->sample_period = 1;
    attr->sample_type = PERF_SAMPLE_TIME;
    attr->comm = attr->task = attr->mmap = attr->sample_id_all = attr->use_clockid = true;
    attr->clockid = CLOCK_MONOTONIC;
    attr->inherit = !target->options->no_inherit;
    attr->disabled = attr->enable_on_exec = target->is_workload;
    CLEANUP(warnings_deinit) struct warnings unheard = {0};
    TRY(event_set_open(&tracker->events, &tracker->specs, target,
                       &(struct event_set_options){.per_cpu = true}, &unheard));
    event_table_add(&tracker->table, attr);
    return rings_map(&tracker->rings, &tracker->events, &target->cpus, RING_BYTES);
}

void task_tracker_open(struct task_tracker *tracker, struct target *target,
                       const struct workload *workload, struct warnings *warnings)
{
    tracker->log = (struct task_log){.target = target, .workload = workload, .warnings = warnings};
    tracker->is_open = !target->system_wide && !target->options->cpus.count &&
                       target->threads.count * target->cpus.count <= MOST_DESCRIPTORS &&
                       !error_discard(open_events(tracker, target));
}

static void take_record(void *context, struct record record)
{
    struct task_tracker *tracker = context;
    struct side_record side;
    if (side_record_decode(&side, &tracker->table, record))
        task_log_add(&tracker->log, &side);
}

void task_tracker_wait(struct task_tracker *tracker, int wake_fd, uint64_t timeout_ns)
{
    if (!tracker->is_open) {
        engine_sleep(wake_fd, timeout_ns);
        return;
    }
    rings_wait(&tracker->rings, wake_fd, MIN(timeout_ns, TICK));
    uint64_t now = monotonic_ns();
    rings_drain(&tracker->rings, take_record, tracker);
    task_log_settle(&tracker->log, now);
}

void task_tracker_finish(struct task_tracker *tracker)
{
    if (!tracker->is_open)
        return;
    rings_drain(&tracker->rings, take_record, tracker);
    task_log_finish(&tracker->log);
    task_tracker_deinit(tracker);
}

void task_tracker_deinit(struct task_tracker *tracker)
{
    task_log_deinit(&tracker->log);
    event_table_deinit(&tracker->table);
    rings_deinit(&tracker->rings);
    event_set_deinit(&tracker->events);
    event_specs_deinit(&tracker->specs);
    *tracker = (struct task_tracker){0};
}
