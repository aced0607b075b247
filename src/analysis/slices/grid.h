/* Amounts by what they are of and by slice of time. What lies within one slice is added up. What
 * crosses the edge of a slice keeps a cell of its own, with its exact times. So any range of whole
 * slices has exact figures. The slices widen as the recording goes on, so its length need not be
 * known. One writer. */
#pragma once

#include "analysis/profile/query.h"

/* Slices are this long times a power of two, which passes through 1 ms. */
#define NARROWEST_SLICE_NS 15625
#define MOST_SLICES 4096

/* For the index of a thread or a stack that a cell lacks. */
#define NO_INDEX UINT32_MAX

enum cell_kind {
    CELL_SAMPLES,
    CELL_SPANS,
    CELL_OPEN_SPANS,
    CELL_HOLDERS, /* a part of a wait for a lock, with the stack that released it */
    CELL_ACTIVITY,
    CELL_LOSSES,
    CELL_BASE_SAMPLES, /* of a recording to compare with; they have no thread and no time */
    CELL_BASE_SPANS,
};

enum cell_state {
    CELL_RUNNING,
    CELL_RUNNABLE,
    CELL_BLOCKED,
    CELL_LOST,
    CELL_SAMPLED,  /* an activity: running, as far as samples tell */
    CELL_CRITICAL, /* an activity: on the critical path */
};

enum cell_waker {
    WOKEN_BY_UNKNOWN,
    WOKEN_BY_TIMER,
    WOKEN_BY_INTERRUPT,
    WOKEN_BY_THREAD,
};

struct cell_key {
    uint8_t kind, state, woken_by;
    uint8_t is_critical; /* some of it is on the critical path */
    uint32_t detail; /* the event of samples, the histogram bucket of spans, or the state again */
    uint32_t thread, stack;
    union {
        struct {
            struct name_id name, category; /* of a kind that cell_has_name */
        };
        struct {
            uint32_t waker, waker_stack; /* of a wait, unless it was WOKEN_BY_UNKNOWN */
        };
    };
    uint32_t enclosure; /* of a sample: see held_samples.h */
    uint32_t slice;     /* in which it begins */
};

struct grid_cell {
    struct cell_key key;
    /* From the origin. It is empty in a sum. */
    struct interval time;
    uint64_t count, weight;
    union {
        struct {
            uint64_t errors, least, most; /* of spans */
        };
        uint64_t off_path; /* of samples that are critical: the weight that is not */
    };
};

typedef VECTOR(struct grid_cell) cell_list;

/* A zeroed one is empty. Set `origin` before adding; what is earlier goes in the first slice. */
struct grid {
    uint64_t origin;
    unsigned doublings;
    uint64_t slices;
    uint64_t length; /* from the origin to the last moment */
    bool crowded;    /* the slices were widened because of the number of cells */
    TABLE(struct grid_cell) sums;
    cell_list crossing;
};

static inline uint64_t grid_slice_width(const struct grid *grid)
{
    return (uint64_t)NARROWEST_SLICE_NS << grid->doublings;
}

static inline bool cell_has_name(const struct cell_key *key)
{
    return key->kind == CELL_SPANS || key->kind == CELL_OPEN_SPANS || key->kind == CELL_HOLDERS ||
           key->kind == CELL_BASE_SPANS;
}

static inline size_t grid_size(const struct grid *grid)
{
    return grid->sums.count + grid->crossing.count;
}

/* The sums come first. */
static inline struct grid_cell *grid_cell_at(const struct grid *grid, size_t index)
{
    return index < grid->sums.count ? &grid->sums.items[index]
                                    : &grid->crossing.items[index - grid->sums.count];
}

/* Here the cell's time is by the recording's clock, and is empty for a moment. It gets its slice.
 */
void grid_add(struct grid *grid, struct grid_cell *cell);
/* Gives each slice's sum the nanoseconds that it shares with `time`. */
void grid_spread(struct grid *grid, struct cell_key key, struct interval time);
/* Lets `rekey` change each key, and merges the sums that become the same. */
void grid_rekey(struct grid *grid, void (*rekey)(void *context, struct cell_key *key),
                void *context);
/* Widens the slices until there are at most `most_cells`, or few slices are left. */
void grid_fit(struct grid *grid, size_t most_cells);
/* When a cell begins and ends, from the origin. For a sum, that is its slice. */
struct interval grid_cell_time(const struct grid *grid, const struct grid_cell *cell);
/* What `range`, of whole slices from the origin, leaves of a cell's amount. With `critical`, what
 * the critical path leaves of that: of a wait, its end. */
struct amount grid_cell_amount(const struct grid *grid, const struct grid_cell *cell,
                               struct interval range, bool critical);
void grid_deinit(struct grid *grid);
