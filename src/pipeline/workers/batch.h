/* Cuts a window's runs into batches, and loads them. An ordered batch is a slice of time, so each
 * worker merges its own and only the results have to take turns. */
#pragma once

#include "pipeline/scan/scanner.h"

/* A loaded run. Its next record has this moment. */
struct lane {
    const uint8_t *at, *end;
    uint64_t moment;
    uint64_t position; /* of `end` in its store */
    bool alone;        /* no lane that overlaps it in time has any of its threads */
};

struct batch {
    uint64_t number;
    uint64_t until; /* records from this moment on belong to a later batch */
    run_list runs;
    VECTOR(struct lane) lanes; /* one for each run, in the order of the recording */
    VECTOR(uint8_t) buffer;
    struct view_trail trail;
};

struct batcher {
    struct recording *recording;
    bool ordered;
    run_list runs; /* the window's */
    size_t next;
    run_list carried; /* begun in an earlier batch of this window */
    uint64_t batches, bytes_done, bytes_total;
};

/* Takes the window's runs from the recording, which keeps what reaches beyond the window. */
void batcher_start_window(struct batcher *batcher);
/* False when the window is used up. One thread at a time. */
bool batcher_next(struct batcher *batcher, struct batch *batch);
void batcher_deinit(struct batcher *batcher);

static inline bool batcher_is_empty(const struct batcher *batcher)
{
    return batcher->next == batcher->runs.count;
}

/* Fills `lanes`. Safe across threads. */
MUST_CHECK struct error *batch_load(struct batch *batch, const struct recording *recording);
/* Sets `alone` in the loaded lanes. */
void batch_find_lone_lanes(struct batch *batch);
void batch_deinit(struct batch *batch);
