/* What the samples of an imported profile do not say, and the refusal of whatever needs it. */
#pragma once

#include "base/error.h"
#include "event/event_desc.h"

/* Recordings hold these values. */
enum lack {
    LACKS_COMMS = 1 << 0,
    LACKS_PIDS = 1 << 1,
    LACKS_TIDS = 1 << 2,
    LACKS_CPUS = 1 << 3,
    LACKS_TIMES = 1 << 4,
    LACKS_OBJECTS = 1 << 5,
    LACKS_SYMBOLS = 1 << 6,
    LACKS_LINES = 1 << 7,
    LACKS_PERIODS = 1 << 8, /* it was sampled, and each sample weighs 1 whatever the rate was */
    LACKS_ADDRESSES = 1 << 9,
    LACKS_ONE_HOST = 1 << 15, /* each process stands for a host, and has its name */
    LACKS_THREADS = LACKS_COMMS | LACKS_PIDS | LACKS_TIDS,
};

/* In pprof and in a store, the unit of an event with LACKS_PERIODS. */
#define UNIT_OF_SAMPLES "samples"

/* What all of the events lack. */
unsigned events_lack(const struct event_table *events);

/* Another tool's profile says how much it lost only if it happens to hold such a line. */
static inline bool losses_are_known(unsigned lacks, uint64_t lost)
{
    return lost || !(lacks & LACKS_ADDRESSES);
}

/* An error, which names the input and `asker`, if it lacks any of `needed`. */
MUST_CHECK struct error *events_require(const struct event_table *events, const char *input,
                                        unsigned needed, const char *asker);
/* An error if the input is another tool's profile, whose events have no fields for `asker`. */
MUST_CHECK struct error *events_require_fields(const struct event_table *events, const char *input,
                                               const char *asker);
/* As events_require, for a list of sort keys, which may be NULL. */
MUST_CHECK struct error *lacks_check_keys(unsigned lacks, const char *input, const char *keys);

MUST_CHECK static inline struct error *events_require_keys(const struct event_table *events,
                                                           const char *input, const char *keys)
{
    return lacks_check_keys(events_lack(events), input, keys);
}

/* Those of a list of default sort keys that the events have, for the caller to free. */
char *events_usable_keys(const struct event_table *events, const char *keys);
