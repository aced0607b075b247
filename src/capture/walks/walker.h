/* The programs of bpf/walker.bpf.c in the kernel, and where each of them is attached. */
#pragma once

#include "capture/bpf/walks.h"
#include "capture/sample/ring_sampler.h"
#include "unwind/packed_rule.h"

struct walker;

/* Whether the kernel can walk for this event, and on which side of its sample the walk comes. */
enum walk_place walker_place_for(const struct event_spec *spec,
                                 const struct sampling_options *options);
enum call_side {
    CALL_NEITHER,
    CALL_ENTRY,
    CALL_EXIT,
};

/* Which of a trace's two events of system calls this is. */
enum call_side call_side_of(const struct event_spec *spec, const struct sampling_options *options);
/* WAKE_KINDS for an event that is no wake-up. */
enum wake_kind wake_kind_of(const struct event_spec *spec);

/* Loads what the specs need. With `reports_wakes`, their wake-ups are also seen in other tasks. */
MUST_CHECK struct error *walker_load(const struct sampler_setup *setup, bool reports_wakes,
                                     struct walker **walker);
void walker_destroy(struct walker *walker);

/* For event_set_options, with the walker as the context. */
MUST_CHECK struct error *walker_on_open(void *context, const struct event_descriptor *descriptor);
/* Once the rings exist: gives the programs a way into each, and attaches the rest. */
MUST_CHECK struct error *walker_connect(struct walker *walker, const struct ring_sampler *rings);
void walker_enable(struct walker *walker, bool enabled);

/* The event whose samples carry its messages. */
const struct perf_event_attr *walker_message_attr(const struct walker *walker);
const struct event_set *walker_message_events(const struct walker *walker);
/* By CPU. */
struct cpu_counts *walker_counts(const struct walker *walker);
/* A new mapping of the table of rules, for exchange_init. */
MUST_CHECK struct error *walker_map_rules(const struct walker *walker, struct rule_bucket **rules);
/* As the sampler's `walk_heap`. */
bool walker_walk_heap(struct walker *walker, const struct heap_process *process);
/* Has the programs describe each function's code again. */
void walker_forget_code(struct walker *walker);
/* Events that the kernel dropped because they interrupted a walk. */
uint64_t walker_skipped_events(const struct walker *walker);
