/* The forms of `record` that bring their own tracepoints.
 */
#include "cli/commands/record_run.h"

struct settings {
    struct capture_options capture;
    struct save_options save;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_FLAG, 'g', NULL, NULL, AT(capture.stacks), "Record the stack of each event."},
    {OPTION_CALLBACK, 0, "call-graph", "MODE", AT(capture.sampling.call_graph),
     "The same, and how: auto, fp or dwarf[,SIZE].", option_parse_call_graph},
    {OPTION_CALLBACK, 'm', "mmap-pages", "SIZE", AT(capture.sampling.ring_bytes),
     "The size of each CPU's buffer, in pages or as 64M.", option_parse_ring_size},
    {OPTION_STRING, 'k', "clockid", "CLOCK", AT(capture.sampling.clock),
     "The events' clock: monotonic (the default), monotonic_raw, realtime, boottime or tai."},
    {0},
};

static const struct option_group groups[] = {{"Events", event_option_rows, AT(capture.events)},
                                             {"Events", options, 0},
                                             {"Target", target_option_rows, AT(capture.target)},
                                             {"Output", save_option_rows, AT(save)},
                                             {0}};

static const struct refused_option refused[] = {
    {'c', "count", "every event is recorded"}, {'F', "freq", "every event is recorded"}, {0}};

static bool names_tasks(const struct target_options *target)
{
    return target->pids.count || target->tids.count || target->user;
}

static struct error *record(struct settings *settings, const char *events,
                            struct invocation *invocation)
{
    struct capture_options *capture = &settings->capture;
    capture->sampling.sample_cpu = true;
    TRY(event_specs_parse(events, &capture->events.specs));
    return capture_to_file(capture, &settings->save, invocation);
}

static struct error *record_scheduler(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    struct target_options *target = &settings->capture.target;
    target->all_cpus |= !names_tasks(target) && !target->cpus.count;
    /* A task's own tracepoints do not show it coming back to a CPU. */
    settings->capture.sampling.switch_events = names_tasks(target);
    return record(settings,
                  "sched:sched_switch,sched:sched_stat_runtime,sched:sched_process_fork,"
                  "sched:sched_wakeup_new,sched:sched_migrate_task,sched:sched_waking",
                  invocation);
}

static struct error *record_locks(void *untyped, struct invocation *invocation)
{
    struct settings *settings = untyped;
    struct capture_options *capture = &settings->capture;
    if (!capture->stacks && capture->sampling.call_graph.mode == CALL_GRAPH_UNSET)
        capture->sampling.call_graph.mode = CALL_GRAPH_FP;
    /* As in perf, a command is traced alone. */
    capture->target.all_cpus |=
        !invocation->argc && !names_tasks(&capture->target) && !capture->target.cpus.count;
    return record(settings, "lock:contention_begin,lock:contention_end", invocation);
}

static void release(void *untyped)
{
    struct settings *settings = untyped;
    event_options_deinit(&settings->capture.events);
}

const struct command sched_record_command = {
    .name = "sched record",
    .summary = "Save the scheduler's events in perf.data",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENTS]]",
    .description = "Records every switch, wake-up and migration on the machine, while the command "
                   "runs or until Ctrl-C. It needs root. 'stint sched latency' and 'stint sched "
                   "timehist' read the result.",
    .examples =
        (const struct example[]){
            {"stint sched record -- sleep 1", "Record the whole machine for a second."},
            {"stint sched record -g -p 1234", "Record one process, with stacks."},
            {0}},
    .groups = groups,
    .refused = refused,
    .narrows = &record_command,
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = record_scheduler,
    .release = release,
};

const struct command lock_record_command = {
    .name = "lock record",
    .summary = "Save the waits for the kernel's locks in perf.data",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENTS]]",
    .description =
        "Records each wait for one of the kernel's locks, with its stack: those of a "
        "command, or else of the whole machine. It needs root and Linux 5.19. 'stint lock "
        "contention' reads the result.",
    .examples =
        (const struct example[]){
            {"stint lock record -a -- sleep 1", "Record the whole machine for a second."}, {0}},
    .groups = groups,
    .refused = refused,
    .narrows = &record_command,
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = record_locks,
    .release = release,
};
