#include "capture/sample/recorder.h"

#include "base/file.h"
#include "capture/sample/drain.h"
#include "capture/sample/self_description.h"
#include "image/store/cache.h"

static struct error *open_rings(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    TRY(event_set_open(&recorder->events, options->specs, &recorder->target,
                       &(struct event_set_options){.per_cpu = true}, recorder->warnings));
    vector_for_each (spec, options->specs) {
        if (options->sampling.clock && !spec->attr.use_clockid)
            return error_create("the kernel cannot time %s by the clock %s; leave out -k, or use "
                                "monotonic_raw",
                                spec->name, options->sampling.clock);
    }
    return rings_map(&recorder->rings, &recorder->events, recorder->plan.ring_bytes);
}

static struct error *open_events(struct recorder *recorder)
{
    const struct recorder_options *options = &recorder->options;
    bool has_workload = options->workload && options->workload[0];
    if (has_workload)
        TRY(workload_prepare(&recorder->workload, options->workload, &options->workload_options));
    TRY(target_resolve(&recorder->target, options->target, &recorder->workload));
    cpu_watch_init(&recorder->cpus, &recorder->target);
    TRY(stop_init(&recorder->stop, has_workload ? &recorder->workload : NULL, &recorder->target));
    TRY(sampling_prepare(&recorder->plan, options->specs, &options->sampling, &recorder->target,
                         recorder->warnings));
    TRY(open_rings(recorder));
    if (recorder->rings.size == recorder->plan.ring_bytes ||
        !sampling_needs_more_than(options->specs, recorder->rings.size))
        return NULL;
    /* A user's locked memory is shared, so another recording may hold what the plan counted on. */
    recorder->plan.ring_bytes = recorder->rings.size;
    bool user_only = recorder->events.user_only;
    rings_deinit(&recorder->rings);
    event_set_deinit(&recorder->events);
    TRY(sampling_fit(&recorder->plan, options->specs, &options->sampling, recorder->warnings));
    TRY(open_rings(recorder));
    recorder->events.user_only |= user_only;
    return NULL;
}

struct error *recorder_open(const struct recorder_options *options, struct warnings *warnings,
                            struct recorder **recorder)
{
    CLEANUP(recorder_destroyp) struct recorder *made = NEW(struct recorder);
    made->options = *options;
    made->warnings = warnings;
    made->description = made->saved_description = made->pending = OUTPUT_MEMORY;
    made->binaries.last_sampled = -1;
    TRY(open_events(made));
    struct capture_facts facts = {options->specs, &made->events, &made->plan,
                                  options->command_line};
    TRY(describe_capture(&facts, &made->description, &made->saved_description));
    recording_info_init(&made->info, false);
    TRY(recording_info_add_records(&made->info, output_contents(&made->description)));
    *recorder = TAKE(made);
    return NULL;
}

struct error *recorder_start(struct recorder *recorder)
{
    TRY(drain_begin(recorder));
    return recorder->workload.pid ? workload_release(&recorder->workload) : NULL;
}

int recorder_finish(struct recorder *recorder)
{
    return stop_finish_workload(&recorder->stop);
}

static struct error *fill_cache(struct recorder *recorder)
{
    TRY(binaries_cache(&recorder->binaries, NULL));
    if (recorder->binaries.last_sampled != -1)
        TRY(cache_add_running_vdso(NULL));
    return recorder->saw_kernel ? cache_add_running_kernel(NULL) : NULL;
}

void recorder_fill_cache(struct recorder *recorder)
{
    CLEANUP(error_destroyp) struct error *error = fill_cache(recorder);
    if (error)
        warnings_add(recorder->warnings, "cache",
                     "the build-id cache was not filled, so names will be lost if the binaries "
                     "change: %s; use -N or --buildid-dir",
                     error->message);
}

void recorder_destroy(struct recorder *recorder)
{
    rings_deinit(&recorder->rings);
    event_set_deinit(&recorder->events);
    workload_deinit(&recorder->workload);
    stop_deinit(&recorder->stop);
    target_deinit(&recorder->target);
    binaries_deinit(&recorder->binaries);
    jit_follower_deinit(&recorder->jit);
    recording_info_deinit(&recorder->info);
    output_deinit(&recorder->description);
    output_deinit(&recorder->saved_description);
    output_deinit(&recorder->pending);
    cpu_watch_deinit(&recorder->cpus);
    free(recorder);
}
