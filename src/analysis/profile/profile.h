/* Samples or spans, added up by what is distinct about them. Everything is an integer sum, so
 * threads, windows and recordings merge in any order with the same result. One writer. */
#pragma once

#include "analysis/profile/parallelism.h"
#include "base/statistics.h"
#include "pipeline/workers/pipeline.h"

struct profile_key {
    uint32_t event; /* an index into the profile's events */
    struct thread_id thread;
    uint32_t cpu; /* NO_CPU unless the profile is `by_cpu` */
    struct stack_id stack;
    uint32_t fields;     /* see profile_field; 0 if the profile has none */
    struct name_id name; /* of a span; else empty */
};

struct profile_row {
    struct profile_key key;
    uint64_t count;
    uint64_t weight;              /* the sum of periods, or of durations */
    struct statistics *durations; /* of spans; else NULL */
};

typedef TABLE(struct profile_row) profile_rows;

/* Adds the figures of `row` to the row that has `key`. */
void profile_rows_add(profile_rows *rows, struct profile_key key, const struct profile_row *row);

enum profile_mode {
    PROFILE_OF_SAMPLES,
    PROFILE_OF_BRANCHES, /* each branch record counts as a sample, and weighs 1 */
    PROFILE_OF_MEMORY,   /* each sample with a data source weighs what the access cost */
};

/* Events of different recordings are the same if their names are. */
struct profile_event {
    const char *name;
    const char *weight; /* the field that weighs its samples, or NULL for their periods */
    enum profile_mode mode;
    uint32_t group; /* the index of its leader plus 1; 0 if it was recorded alone */
    bool has_stacks;
    bool is_tracepoint;
    bool is_dummy; /* it never has rows */
    bool lacks_threads;
    unsigned lacks; /* of enum lack, if it was imported */
    bool is_spans;
    bool is_wall_clock;
    bool weighs_time;         /* weights are nanoseconds */
    bool uses_frame_pointers; /* the kernel made its user call chains */
    bool was_unwound_live;    /* stint made them, while it recorded */
};

/* "nanoseconds", UNIT_OF_SAMPLES, or "bytes" for what is named like a size; else `otherwise`. */
const char *profile_event_unit(const struct profile_event *event, const char *otherwise);

struct profile {
    struct catalog *catalog;
    /* Dimensions that cost something are kept only if they are set here before anything is added.
     */
    bool by_cpu;
    bool without_chains; /* a stack is the sample's own location, unless the filter needs more */
    bool with_wakers;    /* a wait's stack goes on into that of its waker */
    bool only_accepted;  /* the whole filter applies, for a view that has no shares of the rest */
    bool by_time, by_parallelism; /* `fields` has FIELD_TIME, or FIELD_PARALLELISM */
    string_list fields;           /* see field_set.h */
    enum profile_mode mode;
    uint64_t time_quantum;
    bool times_in_nanoseconds;
    const char *parent_pattern; /* a name pattern for FIELD_PARENT; NULL for perf's */
    /* The event that will be shown, as typed, or NULL. One core type's name keeps them apart. */
    const char *chosen_event;
    bool only_chosen_event; /* the others get no rows */

    VECTOR(struct profile_event) events;
    profile_rows rows;
    uint64_t lost;
    unsigned lacks; /* what any of its recordings does, of enum lack */
    struct interner field_sets;
    u64_table thread_names;
    u64_table event_indexes; /* plus 1, by name and repeat */
    size_t events_indexed;
    struct parallelism parallelism;
};

void profile_init(struct profile *profile, struct catalog *catalog);
void profile_deinit(struct profile *profile);
/* Drops the rows and keeps the rest. */
void profile_reset(struct profile *profile);

/* For whoever has read a recording into the profile. */
void profile_note_losses(struct profile *profile, const struct recording *recording);
bool profile_knows_losses(const struct profile *profile);

/* A consumer that adds each window's samples to the profile. Only the filter's times, CPUs and
 * weight apply here: the rest is left to queries, whose shares are of the whole. `filter` may be
 * NULL. */
struct consumer profile_consumer(struct profile *profile, const struct filter *filter);

/* For those who fill the rows themselves. `repeat` tells apart one recording's events of one name.
 */
uint32_t profile_add_event(struct profile *profile, struct profile_event event, size_t repeat);
void profile_note_thread(struct profile *profile, const struct recording *recording,
                         struct thread_id id);

/* `tid` is the thread's own, or its pid. */
void profile_name_task(struct profile *profile, struct thread_id thread, int32_t tid,
                       struct name_id name);

/* The last name of a thread, or with its pid as `tid` of its process. */
struct name_id profile_last_name(const struct profile *profile, const struct thread *thread,
                                 int32_t tid);

/* For a loop over the rows in their order, which has come to `row` and needs each one's stack. */
static inline void profile_fetch_ahead(const struct profile *profile, const struct profile_row *row)
{
    if (profile->rows.items + profile->rows.count - row > 16)
        catalog_fetch_stacks(profile->catalog, row[8].key.stack, row[16].key.stack);
}

static inline struct name_id profile_field(const struct profile *profile,
                                           const struct profile_key *key, size_t field)
{
    return ((const struct name_id *)interner_bytes(&profile->field_sets, key->fields).data)[field];
}

/* The value of a field that is a number. */
uint64_t profile_field_number(const struct profile *profile, const struct profile_key *key,
                              size_t field);
/* The count of the fields if it is none of them. */
size_t profile_field_index(const struct profile *profile, const char *name);
