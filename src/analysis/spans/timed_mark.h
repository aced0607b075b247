/* The longer mark that spans use when a recording has calls that are paired by frame, or says what
 * its events cost. */
#pragma once

#include "analysis/spans/span_rule.h"

/* What a thread or a goroutine has been through so far. */
struct toll {
    uint64_t cost;      /* of its events, in nanoseconds */
    uint64_t preempted; /* the same, of a thread */
    uint64_t sleeps;    /* a count, of a thread */
};

struct timed_mark {
    struct span_mark span;
    enum {
        TIMED_SPAN, /* only this kind goes on to the pairing engine */
        TIMED_HIT,  /* an event that is part of no span, but has its cost */
        TIMED_PREEMPTION,
        TIMED_SLEEP,
        TIMED_RESUMPTION,
        TIMED_EXIT,
    } kind;
    int32_t pid, tid;
    uint32_t cost;    /* of this event, from its time on */
    uint64_t context; /* the thread's id, or a number above all those for a goroutine */
    uint64_t frame;   /* lower for a deeper call of one context */
    uint8_t site;     /* of enum call_site_flag */
    bool is_last;     /* of the marks that its sample made */
    bool by_frame;
    bool is_system_call; /* of a begin */
    bool goes_round;     /* a begin whose function has just jumped back to its entry */
    struct toll before;
};
