/* The sampler that reads perf events from the kernel's ring buffers. Another may be built on it. */
#pragma once

#include "capture/sample/rings.h"
#include "capture/sample/sampler.h"

struct ring_sampler {
    struct sampler_setup setup;
    struct event_set_options options;
    struct event_set events;
    struct rings rings;
};

/* Its `open`, with more options for the events. The rest is in ring_sampler_kind. */
MUST_CHECK struct error *ring_sampler_open(const struct sampler_setup *setup,
                                           struct event_set_options options,
                                           struct ring_sampler **result);
