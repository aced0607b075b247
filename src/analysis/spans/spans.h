/* Pairs a recording's events into spans, and adds them to a profile: each row has the begin event's
 * thread and stack, the span's name, its durations, and their total as its weight. So every query,
 * tree and export of samples works on spans too. One thread at a time. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/spans/calls.h"
#include "analysis/spans/holders.h"
#include "analysis/spans/open_spans.h"
#include "analysis/spans/run_queue.h"
#include "analysis/spans/tolls.h"

/* The profile field that says what a lock is, such as mutex or join; and among spans of several
 * kinds what any other is, such as syscalls or runq. */
#define FIELD_SPAN_KIND "kind"

struct span {
    struct profile_key key; /* `cpu` is the begin's, whatever the profile keeps */
    uint64_t start, end;
    uint64_t duration; /* without the cost of its events, where that is known */
    uint64_t overlap;  /* the part of that which inner calls of the same function have, too */
    int64_t result;
    bool failed;
    bool is_open;        /* it had not ended when the recording did */
    bool is_call;        /* of a function */
    bool is_within_cost; /* so its duration is 1 ns */
};

/* What the rows tell apart, beside commands. */
enum span_tasks {
    SPANS_BY_THREAD,
    SPANS_BY_PROCESS,
    SPANS_BY_COMMAND,
};

struct spans {
    /* Set these after spans_init. */
    enum span_tasks tasks;
    uint64_t least_duration; /* shorter spans are left out */
    size_t slowest_wanted;
    /* A call's weight leaves out the calls and system calls inside it, so that a graph adds up. */
    bool weighs_own_time;
    bool for_table; /* fills `open` and `holders`, and gives `each` the open spans of tasks */
    /* Called for each span, in the order of their ends, from the pipeline's commit. May be NULL. */
    void (*each)(void *context, const struct span *span);
    void *context;

    struct profile *profile;
    const struct span_choice *choice;
    const struct filter *filter; /* applies to begins, and its times clip; may be NULL */
    uint32_t event;              /* the profile's event for whole spans */
    /* With --via, one more for each stretch: begin to first stage, and so on, last stage to end. */
    uint32_t stage_events[MOST_STAGES + 1];
    uint64_t unmatched_begins, unmatched_ends, cut_by_loss;
    uint64_t abandoned;          /* the unmatched begins that are calls which never returned */
    bool is_net;                 /* the cost of the events has been taken off */
    VECTOR(struct span) slowest; /* the longest first, once a recording has been read */
    struct open_spans open;
    struct holders holders;

    struct recording *recording;
    const interval_list *ranges;
    struct span_plan plan;
    struct pairing pairing;
    struct run_queue run_queue;
    struct calls calls;
    struct tolls tolls;
    VECTOR(uint32_t) row_threads; /* by a thread's id: that of its rows, plus 1 */
    u64_table noted_threads, kind_sets, spliced;
    bool has_kinds;
    uint32_t no_fields; /* the set in which every field is empty */
    uint64_t unseen_wakeups;
    uint64_t slowest_floor;
    bool has_event, hit_limit, is_finishing;
};

void spans_init(struct spans *spans, struct profile *profile, const struct span_choice *choice,
                const struct filter *filter);
void spans_deinit(struct spans *spans);

/* Finds the chosen pairs among the recording's events. If they need it, the profile gains the
 * field FIELD_SPAN_KIND. Add the profile's other fields, by parsing sort keys, before reading. */
MUST_CHECK struct error *spans_begin_recording(struct spans *spans, struct recording *recording);
/* An ordered consumer for that recording. At its end it counts what is still open, and warns of
 * what was not matched because of losses or limits. */
struct consumer spans_consumer(struct spans *spans);
/* For catalog_forget: keeps the threads and stacks of rows, and of begins that may still end. */
void spans_rescue(void *context, struct catalog_copier *copier);
/* Whether the event takes part in any span. */
bool spans_use_event(const struct spans *spans, const struct event_desc *event);
/* Adds the holders of locks to the profile, as one more event. */
void spans_list_holders(struct spans *spans);
/* Moves the idle waits to one more event, and back those that have proved to be contention.
 * `profile` is that of the spans, or a live view's copy of it. */
void spans_set_idle_waits_apart(const struct spans *spans, struct profile *profile);
/* Says how many begins and ends had no partner, if any. */
void spans_warn_of_unmatched(const struct spans *spans);
