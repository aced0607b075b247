/* Turns what the user asked for into each event's attributes, and sizes the rings for them. */
#pragma once

#include "base/warnings.h"
#include "capture/target/target.h"
#include "event/event_desc.h"
#include "spec/event_spec.h"
#include "syscall/copy_plan.h"
#include "syscall/selection.h"

#define OFF_CPU_EVENT_NAME "offcpu-time"
#define RING_FOR_SAMPLES ((size_t)512 << 10)

/* A number that is 0 was not given. */
struct sampling_options {
    struct call_graph_spec call_graph;
    uint64_t frequency, period;
    uint64_t ring_bytes; /* for each CPU */
    uint64_t branches;   /* the branch_sample_type of hardware events */
    const char *clock;   /* a name or a number; NULL is CLOCK_MONOTONIC */
    bool sample_cpu, sample_address, sample_raw, sample_weight;
    bool thread_counts; /* the count of each thread, when it exits */
    bool starts_paused, may_pause;
    bool switch_events;
    bool cgroups; /* each sample's, and their paths */
    bool no_inherit;
    bool payload; /* keep the program's data that tracepoints carry */
    bool wall;    /* one profile of the time on and off the CPU */
    bool off_cpu; /* an event for the time off it */
    /* The calls of a trace, whose raw_syscalls events are filtered to those; else NULL. */
    const struct syscall_selection *syscalls;
    bool syscall_contents;      /* what their arguments point at is wanted too */
    struct copy_options copies; /* which of it */
    bool open_calls;            /* a call that a thread already sleeps in is given an entry */
};

#define NO_EVENT SIZE_MAX

/* What came of it. Each event's `call_graph` is now the one that it really has. */
struct sampling_plan {
    size_t ring_bytes;
    int clock;
    size_t tracker;    /* the event that carries the records of switches, and runs in a pause */
    size_t name_event; /* the one for the records of tasks and mappings; mostly the same */
    bool is_bursty;    /* the rings can fill within a few milliseconds */
    bool starts_paused;
    bool has_command_lines;
    bool sends_command_lines; /* the sampler does, for each new program */
    /* For time off the CPU: the event that samples each switch, the one that tells of wake-ups, and
     * the one that the time goes to. The first two are not saved, unless one is also the third. */
    size_t switch_event, wakeup_event, off_cpu_event;
    size_t waker_event; /* not saved; it fires in the waker, and takes its stack */
    /* In a pid namespace: a tracepoint, not saved, that tells by which id wake-ups name a thread.
     */
    size_t id_event;
};

/* Adds the default event if there is none, and the events that the options imply. */
MUST_CHECK struct error *sampling_prepare(struct sampling_plan *plan, event_spec_list *specs,
                                          const struct sampling_options *options,
                                          const struct target *target, struct warnings *warnings);

/* Sets the rates and the sizes of stack copies for the plan's rings, as sampling_prepare does. */
MUST_CHECK struct error *sampling_fit(const struct sampling_plan *plan, event_spec_list *specs,
                                      const struct sampling_options *options,
                                      struct warnings *warnings);
/* Whether rings this small call for that again. */
bool sampling_needs_more_than(const event_spec_list *specs, size_t ring_bytes);

/* Tasks and mappings are followed through a pause. So are waits, since the stack of one that
 * outlasts the pause can be had only as it begins. */
bool sampling_runs_in_pause(const struct sampling_plan *plan, size_t event);

/* Whether the event is in the file, and whether its samples are made anew on their way there. */
bool sampling_saves(const struct sampling_plan *plan, size_t event);
bool sampling_rewrites(const struct sampling_plan *plan, const event_spec_list *specs,
                       size_t event);
/* The attributes that such an event has in the file. */
struct perf_event_attr sampling_saved_attr(const struct perf_event_attr *attr);
