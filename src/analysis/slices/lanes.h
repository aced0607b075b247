/* The cells of a sliced recording by thread, and the threads as a tree of processes. It borrows the
 * slices, and does not change once made. */
#pragma once

#include "analysis/slices/slices.h"

enum lane_layer {
    LAYER_WAITS,   /* runnable, blocked and lost */
    LAYER_RUNNING, /* what adds up to the time on a CPU */
    LAYER_ON_CPU,  /* when that was, which timers' samples tell only roughly */
    LAYER_SPANS,
    LAYER_CRITICAL,
    LAYER_COUNT,
};

typedef VECTOR(const struct grid_cell *) cell_pointers;
typedef VECTOR(struct thread_lane *) lane_list;

struct thread_lane {
    uint64_t key; /* the tid */
    const struct thread *thread;
    const char *name;
    const char *command; /* of a process's first thread; may be NULL */
    uint64_t start;
    struct thread_lane *parent;
    lane_list children; /* in order of start */
    cell_pointers layers[LAYER_COUNT];
};

struct lanes {
    TABLE(struct thread_lane) all;
    lane_list roots;
    bool has_states, has_spans;
};

void lanes_init(struct lanes *lanes, struct slices *slices);
void lanes_deinit(struct lanes *lanes);
/* The lane of the thread that ended a wait, or NULL. */
struct thread_lane *lanes_find_waker(const struct lanes *lanes, const struct catalog *catalog,
                                     const struct grid_cell *wait);
