/* A sampler is where a recorder gets its perf records from. To add one, fill in this table and add
 * it to samplers.def: the first row that opens is used. One thread at a time. */
#pragma once

#include "base/output.h"
#include "capture/events/event_set.h"
#include "capture/sample/sampling.h"
#include "event/record.h"

/* All of it is borrowed until `destroy`. `open` edits the specs and the plan to say what it did. */
struct sampler_setup {
    event_spec_list *specs;
    struct sampling_plan *plan;
    const struct sampling_options *options;
    struct target *target;
    struct warnings *warnings;
    struct walk_exchange
        *exchange;             /* zeroed, for a sampler that walks stacks; it outlives `destroy` */
    struct frame_names *names; /* for that sampler too */
};

struct sampler_totals {
    uint64_t lost;
    bool was_full; /* a buffer once had no room */
};

struct heap_process;

typedef void record_taker(void *context, struct record record);

struct sampler_kind {
    /* Nothing counts yet, but what the command's exec enables. After an error there is nothing to
     * destroy. */
    struct error *(*open)(const struct sampler_setup *setup, void **sampler);
    /* The descriptors whose ids its records carry. */
    const struct event_set *(*events)(const void *sampler);
    /* Starts the events. If `paused`, it stops those that do not run in a pause. */
    struct error *(*enable)(void *sampler, bool paused);
    /* Until it has much to hand on, `wake_fd` is readable, or the time is up. */
    void (*wait)(void *sampler, int wake_fd, uint64_t timeout_ns);
    /* Hands on what has come. A record is valid only during its call. */
    void (*drain)(void *sampler, record_taker *take, void *context);
    /* Stops the events. `drain` then gives the rest. */
    void (*disable)(void *sampler);
    /* After that: appends a LOST_SAMPLES record for each descriptor that lost any. */
    struct sampler_totals (*sum_up)(void *sampler, struct output *records);
    /* Has the kernel walk a process's frames on the heap; false if it is too early. May be NULL. */
    bool (*walk_heap)(void *sampler, const struct heap_process *process);
    void (*destroy)(void *sampler);
};

#define SAMPLER(name) extern const struct sampler_kind name##_sampler_kind;
#include "capture/sample/samplers.def"
#undef SAMPLER
