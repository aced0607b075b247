/* Samples that wait for what only later records tell: which spans they lie in, and whether they
 * are on the critical path. A zeroed one is empty. One thread at a time. */
#pragma once

#include "analysis/slices/grid.h"
#include "analysis/spans/spans.h"

/* Durations are told apart by equal parts of an octave. */
#define BARS_PER_OCTAVE 4
#define BAR_COUNT (64 * BARS_PER_OCTAVE)

uint32_t bar_of_duration(uint64_t duration);
uint64_t bar_start(uint32_t bar);

struct held_sample {
    struct cell_key key;
    struct interval time; /* empty for a moment */
    uint64_t count, weight;
    uint64_t arrival; /* no span that ended before this holds it */
};

/* A span around some samples, with the spans inside it that hold them too. A cell's `enclosure` is
 * the place of one in `enclosures` plus 1, or 0 outside all spans. */
struct enclosure {
    struct enclosure_key {
        uint32_t inner; /* numbered in the same way */
        uint32_t bar;   /* of its duration */
        struct name_id name, category;
    } key;
};

struct samples_of_thread {
    uint64_t key; /* the tid */
    VECTOR(struct held_sample) samples;
};

struct held_samples {
    TABLE(struct samples_of_thread) threads;
    TABLE(struct enclosure) enclosures;
    size_t count;
};

/* In the order of their arrivals. */
void held_samples_add(struct held_samples *held, int32_t tid, const struct held_sample *sample);
/* For each span of a thread, inner ones first, once the samples up to its end are here. */
void held_samples_enclose(struct held_samples *held, int32_t tid, const struct span *span,
                          struct name_id category);
/* Whether they take so much memory that they should be flushed. */
bool held_samples_are_too_many(const struct held_samples *held);
/* Moves them to the grid. `path` is the settled critical path. Without `with_spans` they forget
 * their enclosures. */
void held_samples_flush(struct held_samples *held, struct grid *grid,
                        const struct thread_times *path, bool with_spans);
void held_samples_deinit(struct held_samples *held);

static inline struct grid_cell held_sample_cell(const struct held_sample *sample)
{
    return (struct grid_cell){sample->key, sample->time, sample->count, sample->weight};
}
