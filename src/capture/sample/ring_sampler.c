#include "capture/sample/ring_sampler.h"

#include <sys/ioctl.h>

#include "capture/events/event_open.h"
#include "perfdata/encode.h"

static void ring_sampler_destroy(void *untyped)
{
    struct ring_sampler *sampler = untyped;
    rings_deinit(&sampler->rings);
    event_set_deinit(&sampler->events);
    free(sampler);
}
DEFINE_DESTROYP(ring_sampler)

static struct error *open_rings(struct ring_sampler *sampler)
{
    const struct sampler_setup *setup = &sampler->setup;
    TRY(event_set_open(&sampler->events, setup->specs, setup->target, &sampler->options,
                       setup->warnings));
    vector_for_each (spec, setup->specs) {
        if (setup->options->clock && !spec->attr.use_clockid)
            return error_create("the kernel cannot time %s by the clock %s; leave out -k, or use "
                                "monotonic_raw",
                                spec->name, setup->options->clock);
    }
    return rings_map(&sampler->rings, &sampler->events, &setup->target->cpus,
                     setup->plan->ring_bytes);
}

/* A user's locked memory is shared, so another recording may hold what the plan counted on. */
static struct error *fit_to_rings(struct ring_sampler *sampler)
{
    const struct sampler_setup *setup = &sampler->setup;
    bool user_only = sampler->events.user_only;
    rings_deinit(&sampler->rings);
    event_set_deinit(&sampler->events);
    TRY(sampling_fit(setup->plan, setup->specs, setup->options, setup->warnings));
    TRY(open_rings(sampler));
    sampler->events.user_only |= user_only;
    return NULL;
}

struct error *ring_sampler_open(const struct sampler_setup *setup, struct event_set_options options,
                                struct ring_sampler **result)
{
    CLEANUP(ring_sampler_destroyp) struct ring_sampler *sampler = NEW(struct ring_sampler);
    sampler->setup = *setup;
    sampler->options = options;
    sampler->options.per_cpu = true;
    TRY(open_rings(sampler));
    bool shrank = sampler->rings.size != setup->plan->ring_bytes;
    setup->plan->ring_bytes = sampler->rings.size;
    if (shrank && sampling_needs_more_than(setup->specs, sampler->rings.size))
        TRY(fit_to_rings(sampler));
    *result = TAKE(sampler);
    return NULL;
}

static struct error *open_sampler(const struct sampler_setup *setup, void **result)
{
    struct ring_sampler *sampler = NULL;
    TRY(ring_sampler_open(setup, (struct event_set_options){0}, &sampler));
    *result = sampler;
    return NULL;
}

static const struct event_set *events(const void *sampler)
{
    return &((const struct ring_sampler *)sampler)->events;
}

static struct error *enable(void *untyped, bool paused)
{
    struct ring_sampler *sampler = untyped;
    if (!paused)
        return event_set_enable(&sampler->events);
    vector_for_each (descriptor, &sampler->events.descriptors) {
        bool runs = sampling_runs_in_pause(sampler->setup.plan, descriptor->event);
        ioctl(descriptor->fd, runs ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
    return NULL;
}

static void wait_for_records(void *sampler, int wake_fd, uint64_t timeout_ns)
{
    rings_wait(&((struct ring_sampler *)sampler)->rings, wake_fd, timeout_ns);
}

static void drain(void *sampler, record_taker *take, void *context)
{
    rings_drain(&((struct ring_sampler *)sampler)->rings, take, context);
}

static void disable(void *sampler)
{
    event_set_disable(&((struct ring_sampler *)sampler)->events);
}

/* The kernel reports a loss with the ring's next record, and there may be none. */
static struct sampler_totals sum_up(void *untyped, struct output *records)
{
    const struct ring_sampler *sampler = untyped;
    const struct sampler_setup *setup = &sampler->setup;
    struct sampler_totals totals = {.was_full = sampler->rings.were_full};
    const struct perf_event_attr *first = &setup->specs->items[0].attr;
    vector_for_each (descriptor, &sampler->events.descriptors) {
        const struct event_spec *spec = &setup->specs->items[descriptor->event];
        struct sampled_reading reading;
        if (!spec->attr.sample_period ||
            !event_read_sampled(descriptor->fd, spec, &reading, setup->warnings) || !reading.lost)
            continue;
        bool saved = sampling_saves(setup->plan, descriptor->event);
        size_t start = record_begin(records, PERF_RECORD_LOST_SAMPLES, 0);
        output_u64(records, reading.lost);
        encode_trailer(records, saved ? &spec->attr : first, saved ? descriptor->id : 0);
        record_end(records, start);
        totals.lost += reading.lost;
    }
    return totals;
}

const struct sampler_kind ring_sampler_kind = {
    .open = open_sampler,
    .events = events,
    .enable = enable,
    .wait = wait_for_records,
    .drain = drain,
    .disable = disable,
    .sum_up = sum_up,
    .destroy = ring_sampler_destroy,
};
