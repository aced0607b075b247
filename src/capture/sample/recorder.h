/* The engine that captures perf events: it opens a sampler on a target, adds the records that the
 * kernel does not give, and passes them all to a sink. One thread at a time. */
#pragma once

#include "base/output.h"
#include "capture/sample/priority.h"
#include "capture/sample/sampling.h"
#include "capture/target/engine.h"
#include "image/image.h"

/* All of it is borrowed for the recorder's life. */
struct recorder_options {
    struct target *target;
    const struct workload *workload;
    event_spec_list *specs; /* may be empty; it is completed, and edited to say what was opened */
    struct sampling_options sampling;
    char **command_line; /* for the recording's header */
    bool is_saved;
    bool has_parts; /* a file holds only some of the time */
    struct warnings *warnings;
};

struct record_sink {
    void *context;
    /* Whole records, in `records`; the sink may empty it by taking its buffer. */
    void (*add)(void *context, struct output *records);
    /* Every ring has been drained once more. */
    struct error *(*end_round)(void *context);
    /* Whether so much waits to be unwound that further stack copies should be dropped. May be NULL.
     */
    bool (*is_behind)(void *context);
};

/* `started` is known once the engine has begun, and the rest once it has finished. */
struct recorder_totals {
    uint64_t started, ended; /* by the events' clock */
    /* For any thread: the sink has had all earlier records, and a further round after them. */
    _Atomic uint64_t settled;
    uint64_t lost, throttled;
    bool was_full; /* a buffer once had no room */
};

struct recorder;

/* Nothing runs yet. */
MUST_CHECK struct error *recorder_open(const struct recorder_options *options,
                                       struct recorder **recorder);
void recorder_destroy(struct recorder *recorder);
DEFINE_DESTROYP(recorder)

struct engine recorder_engine(struct recorder *recorder, struct record_sink sink);
const struct sampling_plan *recorder_plan(const struct recorder *recorder);
const struct recorder_totals *recorder_totals(const struct recorder *recorder);
/* It is kept only if the plan has a switch event. */
struct pause_log *recorder_pauses(struct recorder *recorder);
struct walk_exchange *recorder_exchange(struct recorder *recorder);
struct runtime_set *recorder_runtimes(const struct recorder *recorder);
/* The engine raises it when it begins, on the calling thread. */
struct priority recorder_priority(const struct recorder *recorder);
/* Of the records that it gives, as pipe records; or `as_saved`, once rewritten for a file. */
struct bytes recorder_description(const struct recorder *recorder, bool as_saved);
/* Makes images open the very binaries that the target mapped. */
void recorder_lend_binaries(struct recorder *recorder, struct image_options *options);
/* Puts the sampled binaries, and the kernel's symbols, into the build-id cache. */
void recorder_fill_cache(struct recorder *recorder);
