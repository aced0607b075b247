/* Keeps the latest wake-ups of a capture in the form of event/waker.h, until the waits that they
 * end are written. A zeroed one is ready. One thread at a time. */
#pragma once

#include "base/output.h"
#include "pipeline/workers/worker.h"

struct noted_waker;

struct wakers {
    VECTOR(struct noted_waker) recent;
    uint32_t latest;
    u64_table kinds; /* by kernel address: the waker_kind that it shows, plus 1 */
};

/* Takes a sample of sched:sched_waking whose chain has been unwound. Gives a number that is not 0.
 */
uint32_t wakers_note(struct wakers *wakers, struct worker *worker, const struct sample *sample);
/* Empty for 0, and for one that has been forgotten. Valid until the next note. */
struct bytes wakers_find(const struct wakers *wakers, uint32_t number);
void wakers_deinit(struct wakers *wakers);
