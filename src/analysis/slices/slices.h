/* A recording in slices of time, for the views in which a user picks the range afterwards: its
 * samples, spans, holders of locks, states of threads and critical path. It takes one ordered pass,
 * so a pipe will do. */
#pragma once

#include "analysis/load/profile_loader.h"
#include "analysis/narrow/critical_path.h"
#include "analysis/sched/timeline.h"
#include "analysis/slices/held_samples.h"
#include "analysis/slices/lineage.h"

struct last_stretch {
    uint64_t key; /* the tid */
    uint64_t until, losses;
};

struct slices {
    struct recording *recording;
    const struct filter *filter;
    struct grid grid;                 /* with the catalog's ids of threads and stacks */
    struct profile_loader of_samples; /* its events have the recording's indexes */
    struct profile_loader of_spans;
    struct lineage lineage;
    struct held_samples held;
    bool has_spans;
    bool has_wall_clock;
    bool has_wait_samples; /* then no activity is runnable or blocked */
    bool states_have_gaps; /* so samples tell the time on a CPU better */
    /* Whether the samples of events other than tracepoints know their spans, and their part in the
     * critical path. */
    bool has_enclosures, has_critical_path;

    struct timeline states;
    struct path_search search;
    struct thread_times path;
    TABLE(struct last_stretch) last_stretches;
    u64_table waker_kinds; /* by stack, plus 1 */
    const struct event_desc *clock;
};

/* `slices` is zeroed, and needs slices_deinit even after a failure. `filter` may be NULL. Without a
 * `choice` it has no spans, and with an empty one all known pairs, if there are any. */
MUST_CHECK struct error *slices_read(struct slices *slices, struct recording *recording,
                                     const struct filter *filter, const struct span_choice *choice);
void slices_deinit(struct slices *slices);

/* What kind of span or lock a row of this profile is, if it has several. */
static inline struct name_id span_category(const struct profile *profile,
                                           const struct profile_key *key)
{
    return profile->fields.count ? profile_field(profile, key, 0) : (struct name_id){0};
}

/* The waker's own frames of a cell's `waker_stack`, which may also have the waiter's. */
struct stack waker_part(const struct catalog *catalog, struct stack_id id);
