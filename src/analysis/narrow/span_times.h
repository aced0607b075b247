/* When each of a recording's spans ran, and in which thread. */
#pragma once

#include "analysis/spans/span_choice.h"
#include "pipeline/scan/recording.h"

struct span_time {
    struct interval time;
    uint64_t duration; /* without the cost of its events */
    int32_t tid;       /* that began it */
};

struct span_times {
    /* Set at most one. With neither, they are the calls of the recording's functions. */
    const char *name; /* of known spans, or BEGIN..END for a pair of events in one thread */
    const struct span_choice *choice;
    const struct filter *filter; /* may be NULL */
    uint64_t least_duration;
    VECTOR(struct span_time) spans;
};

/* `context` is a struct span_times. It is an error if there are none. */
recording_user span_times_find;
void span_times_deinit(struct span_times *times);
