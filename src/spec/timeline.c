#include "spec/timeline.h"

#include "tracepoint/tracefs.h"

const struct timeline_event timeline_events[] = {
    {"sched:sched_switch", "CPU usage, control flow"},
    {"sched:sched_waking", "scheduling latency, critical path"},
    {"sched:sched_wakeup"},
    {"sched:sched_wakeup_new"},
    {"sched:sched_migrate_task"},
    {"sched:sched_process_fork"},
    {"sched:sched_process_exec"},
    {"sched:sched_process_exit"},
    {"sched:sched_process_free"},
    {"raw_syscalls:sys_enter", "system calls"},
    {"raw_syscalls:sys_exit"},
    {"irq:irq_handler_entry", "interrupts"},
    {"irq:irq_handler_exit"},
    {"irq:softirq_raise"},
    {"irq:softirq_entry", "soft interrupts"},
    {"irq:softirq_exit"},
    {"block:block_rq_insert"},
    {"block:block_rq_issue", "disk I/O"},
    {"block:block_rq_complete"},
    {0},
};

static bool is_selected(const event_spec_list *specs, const char *tracepoint)
{
    vector_for_each (spec, specs) {
        if (spec->tracepoint && !strcmp(spec->tracepoint, tracepoint))
            return true;
    }
    return false;
}

struct error *event_specs_add_timeline(event_spec_list *specs)
{
    for (const struct timeline_event *event = timeline_events; event->tracepoint; event++) {
        uint64_t id;
        bool is_lacking =
            event != timeline_events && error_discard(tracefs_id(event->tracepoint, &id));
        if (!is_lacking && !is_selected(specs, event->tracepoint))
            TRY(event_specs_parse(event->tracepoint, specs));
    }
    return NULL;
}
