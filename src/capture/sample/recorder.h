/* Captures perf events: opens them on a workload or a target, drains the rings, and gives the
 * records to a sink. For a view of them as they come, see live.h; to save them, session/save.h.
 *
 *     recorder_open, recorder_start, recorder_run, recorder_finish, recorder_destroy
 *
 * It takes over SIGINT, SIGTERM, SIGHUP, SIGCHLD and SIGUSR2, so open it before any other thread
 * exists that does not block those. */
#pragma once

#include <stdatomic.h>

#include "capture/sample/binaries.h"
#include "capture/sample/jit_follower.h"
#include "capture/sample/rings.h"
#include "capture/sample/sampling.h"
#include "capture/target/cpu_watch.h"
#include "capture/target/stop.h"
#include "perfdata/info.h"

/* All of it is borrowed for the recorder's life. */
struct recorder_options {
    const struct target_options *target;
    event_spec_list *specs; /* may be empty; it is completed, and edited to say what was opened */
    struct sampling_options sampling;
    char **workload;     /* NULL, or empty, for none */
    char **command_line; /* for the recording's header */
    struct workload_options workload_options;
};

struct record_sink {
    void *context;
    /* Whole records, in `records`; the sink may empty it by taking its buffer. */
    void (*add)(void *context, struct output *records);
    /* Every ring has been drained once more. Set `*enough` to end the capture. */
    struct error *(*end_round)(void *context, bool *enough);
    /* Whether so much waits to be unwound that further stack copies should be dropped. May be NULL.
     */
    bool (*is_behind)(void *context);
};

struct recorder {
    struct recorder_options options;
    struct warnings *warnings;
    struct workload workload;
    struct target target;
    struct sampling_plan plan;
    struct event_set events;
    struct output description;       /* of the records that it gives, as pipe records */
    struct output saved_description; /* the same, once they have been rewritten for a file */
    struct binaries binaries;
    /* Any thread may set the first, and read or clear the second, which SIGUSR2 sets. */
    atomic_bool stop_wanted, switch_wanted;
    /* By the events' clock, once known. */
    uint64_t started, ended;
    uint64_t lost, throttled; /* complete after recorder_run */

    struct stop stop;
    struct rings rings;
    struct recording_info info;
    struct jit_follower jit;
    const struct record_sink *sink;
    struct output pending;
    struct cpu_time cpu_time_at_start;
    struct cpu_watch cpus;
    int usual_niceness;
    bool behind, saw_kernel, hurries;
};

/* Nothing runs yet. On an error there is nothing to destroy. */
MUST_CHECK struct error *recorder_open(const struct recorder_options *options,
                                       struct warnings *warnings, struct recorder **recorder);
/* Enables the events and releases the workload. If that cannot be executed, this fails with
 * `workload.reaped` set, and `workload.status` is the status to exit with. */
MUST_CHECK struct error *recorder_start(struct recorder *recorder);
/* Drains until the capture ends. May run on any one thread. */
MUST_CHECK struct error *recorder_run(struct recorder *recorder, const struct record_sink *sink);
/* Ends the workload if it still runs, and gives the status to pass on. */
int recorder_finish(struct recorder *recorder);
/* Copies the sampled binaries, and the kernel's symbols, to the build-id cache. */
void recorder_fill_cache(struct recorder *recorder);
void recorder_destroy(struct recorder *recorder);
DEFINE_DESTROYP(recorder)
