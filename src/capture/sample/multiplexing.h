/* With more hardware events than counters the kernel lets them take turns, and each then samples
 * only a part of the time. This follows the events' enabled and running times during a capture, and
 * gives the factor that makes a period stand for the whole time. One thread. */
#pragma once

#include "capture/events/event_set.h"

struct counter_share {
    uint64_t running_ns, missed_ns, read_at;
    double recently_running, recently_missed; /* the same times, fading */
    double scale;
};

struct multiplexing {
    const event_spec_list *specs;
    const struct event_set *events;
    const struct target *target;
    struct warnings *warnings;
    VECTOR(struct counter_share) shares; /* by event; empty if none can share a counter */
    /* For each thread, an event that needs no counter and so runs whenever the others could. */
    int_list clocks;
    bool clocks_inherit;
    uint64_t first_reading, reading_due;
};

/* The first four members are the caller's to set. The events are open. */
void multiplexing_init(struct multiplexing *multiplexing);
/* Call it after the events have been enabled, and before they are disabled. */
void multiplexing_set_enabled(const struct multiplexing *multiplexing, bool enabled);
/* Before each drain. Reads the times as often as is cheap, or now if it `is_last`. */
void multiplexing_update(struct multiplexing *multiplexing, bool is_last);
/* Names the events that took turns. */
void multiplexing_warn(const struct multiplexing *multiplexing);
void multiplexing_deinit(struct multiplexing *multiplexing);

static inline double multiplexing_scale(const struct multiplexing *multiplexing, size_t event)
{
    return event < multiplexing->shares.count ? multiplexing->shares.items[event].scale : 1;
}
