/* What ended a wait. It is the raw data of a sample of blocked time: this head, and then the
 * waker's call chain. Recordings hold these values. */
#pragma once

#include "event/sample.h"

enum waker_kind {
    WAKER_THREAD,
    WAKER_TIMER,
    WAKER_INTERRUPT,
};

struct waker {
    uint64_t time;
    int32_t pid, tid; /* of a thread; 0 if it is outside the recorder's pid namespace */
    uint32_t kind;
    uint32_t fault; /* of its stack */
    char comm[16];
};

/* False if the sample has none. */
static inline bool sample_waker(const struct sample *sample, struct waker *waker,
                                struct words *chain)
{
    if (sample_state(sample) != STATE_OFF_CPU || sample->raw.size < sizeof *waker ||
        sample->layout->swap)
        return false;
    memcpy(waker, sample->raw.data, sizeof *waker);
    waker->comm[sizeof waker->comm - 1] = '\0';
    *chain =
        (struct words){sample->raw.data + sizeof *waker, (sample->raw.size - sizeof *waker) / 8};
    return waker->kind <= WAKER_INTERRUPT && waker->fault < MOST_STACK_FAULTS;
}

#define WAKERS_REMEDY "record with --wall as root"

static inline bool events_have_wakers(const struct event_table *events)
{
    vector_for_each (event, &events->list) {
        if ((*event)->flagged && (*event)->attr.type == PERF_TYPE_SOFTWARE &&
            (*event)->attr.sample_type & PERF_SAMPLE_RAW)
            return true;
    }
    return false;
}
