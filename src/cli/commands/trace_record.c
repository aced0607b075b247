#include "cli/commands/record_run.h"
#include "cli/options/trace_options.h"
#include "session/trace_events.h"

struct settings {
    struct capture_options capture;
    struct trace_events events;
    struct save_options save;
};

#define AT(field) offsetof(struct settings, field)

static const struct option options[] = {
    {OPTION_FLAG, 'g', NULL, NULL, AT(capture.stacks), "Record the stack of each entry."},
    {OPTION_CALLBACK, 0, "call-graph", "MODE", AT(capture.sampling.call_graph),
     "The same, and how: auto, fp or dwarf[,SIZE].", option_parse_call_graph},
    {OPTION_CALLBACK, 'm', "mmap-pages", "SIZE", AT(capture.sampling.ring_bytes),
     "The size of each CPU's buffer, in pages or as 64M.", option_parse_ring_size},
    {OPTION_FLAG, 0, "payload", NULL, AT(capture.sampling.payload), PAYLOAD_HELP},
    {OPTION_FLAG, 0, "all-cgroups", NULL, AT(capture.sampling.cgroups),
     "Record each event's cgroup, for --summary-mode=cgroup."},
    {OPTION_FLAG, 'i', "no-inherit", NULL, AT(capture.target.no_inherit),
     "Do not follow new threads and processes."},
    {OPTION_STRING, 'k', "clockid", "CLOCK", AT(capture.sampling.clock),
     "The events' clock: monotonic (the default), monotonic_raw, realtime, boottime or tai."},
    {0},
};

static struct error *run(void *context, struct invocation *invocation)
{
    struct settings *settings = context;
    struct trace_events *events = &settings->events;
    events->syscalls = choice_or(events->syscalls, true) ? CHOICE_YES : CHOICE_NO;
    if (events->syscalls == CHOICE_NO && !events->faults && !events->others.count)
        return error_usage("--no-syscalls leaves nothing to record; add -F or a tracepoint");
    TRY(trace_events_prepare(events, false, &settings->capture.events.specs,
                             &settings->capture.sampling));
    return capture_to_file(&settings->capture, &settings->save, invocation);
}

static void release(void *context)
{
    struct settings *settings = context;
    event_options_deinit(&settings->capture.events);
    trace_events_deinit(&settings->events);
}

const struct command trace_record_command = {
    .name = "trace record",
    .summary = "Save a program's system calls in perf.data",
    .usage = "[OPTIONS] [--] COMMAND [ARGUMENTS]\n[OPTIONS] -p PID | -t TID | -a",
    .description = "Records the entry and the exit of each system call through the perf ring "
                   "buffers, which needs root. 'stint trace -i' then gives lines and summaries.",
    .examples =
        (const struct example[]){
            {"stint trace record -- ./program", "Save a program's calls."},
            {"stint trace record -g -e futex -p 1234",
             "Save a process's futex calls, with stacks."},
            {0},
        },
    .groups = (const struct option_group[]){{"Events", trace_event_rows, AT(events)},
                                            {"Events", options, 0},
                                            {"Target", target_option_rows, AT(capture.target)},
                                            {"Output", save_option_rows, AT(save)},
                                            {0}},
    .refused = (const struct refused_option[]){{'c', "count", "every event is recorded"},
                                               {'D', "delay", "give it to 'stint trace -i'"},
                                               {0}},
    .narrows = &record_command,
    .operands = OPERANDS_WORKLOAD,
    .settings_size = sizeof(struct settings),
    .run = run,
    .release = release,
};
