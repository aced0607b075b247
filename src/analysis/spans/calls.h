/* The calls of functions whose probes say which frame they are in. An exit ends only the entry of
 * its own frame, so a call that never returns takes nothing from another. One thread at a time. */
#pragma once

#include "analysis/spans/timed_mark.h"

struct open_call {
    uint64_t frame, time;
    uint64_t counted; /* the time of the finished calls inside it */
};

/* The calls of one function in one context that seem to enclose each other, the outermost first. */
struct call_nest {
    struct pairing_key key;
    VECTOR(struct open_call) calls;
};

/* What the figures of a function's row do not show. */
struct function_tally {
    uint64_t key; /* its name's id */
    uint64_t calls, abandoned, tail_calls, guessed_errors, within_cost;
};

/* A zeroed one is ready. */
struct calls {
    bool nests_across_functions; /* calls of any function count as inner ones */
    TABLE(struct call_nest) nests;
    TABLE(struct function_tally) tallies;
};

void calls_deinit(struct calls *calls);

/* On a worker: fills in the mark's context, frame and site from a sample's fields. */
void call_mark_locate(const struct call_fields *fields, const struct sample *sample,
                      struct timed_mark *mark);
/* And for an entry or an exit, its key and whether it failed. */
void call_mark_complete(struct timed_mark *mark);

/* In place of pairing_feed, for one mark that is `by_frame`. */
void calls_feed(struct calls *calls, struct pairing *pairing, struct timed_mark *mark);
/* For a call that has been paired: how much of its `duration` inner calls of the same function have
 * already added to the total. One that is left out of the figures gives a `duration` of 0. */
uint64_t calls_finish(struct calls *calls, const struct timed_mark *begin, uint64_t duration);
/* Counts a system call's `duration` as an inner call's, for the function that made it. */
void calls_add_system_call(struct calls *calls, const struct timed_mark *begin, uint64_t duration);
struct function_tally *calls_tally(struct calls *calls, const struct timed_mark *begin);
void calls_warn(const struct calls *calls, const struct catalog *catalog);
