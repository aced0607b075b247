/* Runs a consumer over a recording on all threads. Files, pipes and live captures all come through
 * here.
 *
 * Each thread has a worker, which takes a batch, decodes its records and hands them to the
 * consumer. Callbacks run on several threads at once, so they write only to their own worker's
 * `state` and `output`. For an ordered consumer a batch is a slice of time, its records come in
 * order, and `commit` then runs for one batch at a time, in order: that is the place to write the
 * output or to feed a state machine. So do the costly work in `sample`, and leave small items for
 * `commit`. */
#pragma once

#include "pipeline/workers/filter.h"
#include "pipeline/workers/worker.h"

struct consumer {
    bool ordered;
    /* Of an ordered consumer: two samples of different threads may swap places within a batch. That
     * saves merging the CPUs' records one by one, which no branch predictor can follow. */
    bool threads_are_independent;
    void *context;
    size_t state_size;           /* of each worker's `state`, which starts zeroed */
    const struct filter *filter; /* for worker_in_range and worker_accepts; may be NULL */

    /* Any of these may be NULL. What they are given is valid until the batch is committed. */
    void (*sample)(struct worker *worker, const struct sample *sample);
    void (*side_record)(struct worker *worker, const struct side_record *side);
    /* After each batch, one at a time. The worker's `output` is emptied afterwards. */
    struct error *(*commit)(struct worker *worker);
    /* On the caller's thread, for each worker in turn: after each window, and when the pipeline is
     * destroyed, which is where `state` is freed. */
    void (*window_done)(struct worker *worker);
    void (*release)(struct worker *worker);
};

/* The whole recording. A recording can be read once. */
MUST_CHECK struct error *pipeline_run(struct recording *recording, const struct consumer *consumer);

/* The same, a window at a time, for live views. */
struct pipeline;
struct pipeline *pipeline_create(struct recording *recording, const struct consumer *consumer);
/* Waits for the next window and works through it. */
MUST_CHECK struct error *pipeline_step(struct pipeline *pipeline);
bool pipeline_is_done(const struct pipeline *pipeline);
/* Between windows: frees the workers and their states, whose caches hold the catalog's ids. */
void pipeline_drop_workers(struct pipeline *pipeline);
void pipeline_destroy(struct pipeline *pipeline);
DEFINE_DESTROYP(pipeline)

/* From `commit`: no later batch is committed. */
void worker_stop_pipeline(struct worker *worker);
