#include "cli/commands/push_run.h"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include "cli/process/diagnostic.h"
#include "session/capture.h"

/* A prime, so that it keeps step with no program's timer. */
#define DEFAULT_FREQUENCY 19
#define DEFAULT_RENEWAL (3600 * NS_PER_SECOND)
/* Up to this rate a small buffer will do, even if each sample carries a copy of the stack. */
#define LOW_FREQUENCY 100
#define SMALLEST_RING ((uint64_t)512 << 10)
#define ALL_SMALL_RINGS ((uint64_t)8 << 20)

struct watch {
    struct session *session;
    struct recorder_options recorder;
    struct image_options images;
    struct capture capture;
    /* It may run for months, so what it lacks is said as it goes. */
    struct warnings warnings;
    size_t told;
    uint64_t lost; /* when that was last told */
};

static void watch_deinit(struct watch *watch)
{
    session_destroyp(&watch->session);
    warnings_deinit(&watch->warnings);
}

bool target_is_renewable(const struct target_options *target, const struct invocation *invocation)
{
    return !invocation->argc && !target->pids.count && !target->tids.count && !target->user;
}

static void tell_warnings(struct watch *watch)
{
    pthread_mutex_lock(&watch->warnings.lock);
    for (; watch->told < watch->warnings.list.count; watch->told++)
        diagnostic_print("warning: %s", watch->warnings.list.items[watch->told].message);
    pthread_mutex_unlock(&watch->warnings.lock);
}

static void after_profile(void *context)
{
    struct watch *watch = context;
    const struct recording *recording = watch->capture.recording;
    uint64_t lost = recording_lost(recording);
    /* A recording that has ended has said so itself. */
    if (lost > 2 * watch->lost && !recording->finished) {
        diagnostic_print("warning: so far the kernel lost %" PRIu64
                         " event%s; raise -m, or lower -F",
                         lost, plural(lost));
        watch->lost = lost;
    }
    tell_warnings(watch);
    malloc_trim(0);
}

/* Within what any user may lock. */
static uint64_t small_ring(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_MEMLOCK, &limit);
    uint64_t share = MIN(limit.rlim_cur, ALL_SMALL_RINGS) / (uint64_t)get_nprocs();
    uint64_t size = SMALLEST_RING;
    while (2 * size <= share)
        size *= 2;
    return size;
}

/* The clock is the same on every host, and leaves the hardware's counters to others. */
static struct error *choose_sampling(struct capture_options *options,
                                     const struct invocation *invocation)
{
    struct sampling_options *sampling = &options->sampling;
    event_spec_list *specs = &options->events.specs;
    bool chooses_event = !specs->count;
    if (chooses_event) {
        TRY(event_specs_parse("cpu-clock", specs));
        specs->items[0].attr.exclude_idle = true;
    }
    if (!sampling->frequency && !sampling->period)
        sampling->frequency = DEFAULT_FREQUENCY;
    options->target.is_leisurely =
        chooses_event && !sampling->period && sampling->frequency <= LOW_FREQUENCY;
    if (!sampling->ring_bytes && options->target.is_leisurely)
        sampling->ring_bytes = small_ring();
    sampling->cgroups = true;
    options->stacks = true;
    return capture_settle(options, invocation);
}

static struct error *sample(struct watch *watch, struct pusher *pusher)
{
    struct capture *capture = &watch->capture;
    TRY(capture_open(capture, watch->session, watch->recorder));
    TRY(capture_open_recording(capture, watch->images, &watch->warnings));
    tell_warnings(watch);
    TRY(courier_start(pusher->courier));
    TRY(capture_start(capture));
    struct error *error = pusher_follow(pusher, capture->recording);
    return session_wait(watch->session, capture_finish(capture, error));
}

struct error *push_capture(struct capture_options *options, struct image_options images,
                           uint64_t renewal, struct pusher *pusher, struct invocation *invocation)
{
    TRY(choose_sampling(options, invocation));
    event_spec_list specs;
    images.offline = true;
    CLEANUP(watch_deinit)
    struct watch watch = {.recorder = {.specs = &specs,
                                       .sampling = options->sampling,
                                       .command_line = invocation->command_line,
                                       .warnings = &watch.warnings},
                          .images = images};
    struct session_options session = session_options_for(invocation, &options->target, false);
    session.warnings = &watch.warnings;
    if (target_is_renewable(&options->target, invocation))
        session.timeout_ns = renewal ?: DEFAULT_RENEWAL;
    TRY(session_create(&session, &watch.session));
    pusher->posted = after_profile;
    pusher->context = &watch;
    struct error *error;
    do {
        specs = event_specs_copy(&options->events.specs);
        error = sample(&watch, pusher);
        capture_deinit(&watch.capture);
        event_specs_deinit(&specs);
        tell_warnings(&watch);
        watch.lost = 0;
    } while (!error && session.timeout_ns && !session_was_interrupted(watch.session));
    return error;
}
