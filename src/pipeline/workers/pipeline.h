/* Runs a list of consumers over a recording, in one pass and on all threads. Files, pipes and live
 * captures all come through here.
 *
 * Each thread takes a batch, decodes its records and hands each to every consumer, with a worker
 * that belongs to that thread and that consumer. Callbacks run on several threads at once, so they
 * write only to their own worker's `state` and `output`. If any consumer is ordered, a batch is a
 * slice of time, its records come in order, and `commit` then runs for one batch at a time, in
 * order: that is the place to write the output or to feed a state machine. So do the costly work in
 * `sample`, and leave small items for `commit`. At every step, consumers are called in the order of
 * the list. */
#pragma once

#include "pipeline/workers/filter.h"
#include "pipeline/workers/worker.h"

struct catalog_copier;
struct streak;

struct consumer {
    bool ordered;
    /* Of an ordered consumer: two samples of different threads may swap places within a batch. That
     * saves merging the CPUs' records one by one, which no branch predictor can follow. */
    bool threads_are_independent;
    /* It gets a wait clipped to the filter's times, and of a narrowed recording only what is kept.
     * A wait that they cut in two comes as two samples. */
    bool takes_parts;
    void *context;
    size_t state_size;           /* of each worker's `state`, which starts zeroed */
    const struct filter *filter; /* for worker_in_range and worker_accepts; may be NULL */

    /* Any of these may be NULL. What they are given is valid until the batch is committed. */
    void (*sample)(struct worker *worker, const struct sample *sample);
    /* A short cut for `sample`, which gets whatever this leaves. See streak.h. */
    void (*streak)(struct worker *worker, struct streak *streak);
    void (*side_record)(struct worker *worker, const struct side_record *side);
    /* After each batch, one at a time. The worker's `output` is emptied afterwards. */
    struct error *(*commit)(struct worker *worker);
    /* On the caller's thread, for each worker in turn: after each window, and when the pipeline is
     * destroyed, which is where `state` is freed. */
    void (*window_done)(struct worker *worker);
    void (*release)(struct worker *worker);
    /* On the caller's thread: before each window, when a pipe may have described more events; and
     * after the last, unless there was an error. `ranges` are the filter's times. */
    void (*window_begins)(void *context, const struct recording *recording);
    void (*finish)(void *context, const struct recording *recording, const interval_list *ranges);
    /* If each consumer has this, a live capture's catalog forgets its dead threads now and then.
     * Between two windows, with no worker left, it must copy each thread, location and stack that
     * it holds. */
    void (*rescue)(void *context, struct catalog_copier *copier);
};

#define MOST_CONSUMERS 8

struct consumer_list {
    struct consumer items[MOST_CONSUMERS];
    size_t count;
};

void consumer_list_add(struct consumer_list *list, struct consumer consumer);

/* The whole recording. A recording can be read once. */
MUST_CHECK struct error *pipeline_run(struct recording *recording, const struct consumer *consumers,
                                      size_t count);

/* The same, a window at a time, for live views. */
struct pipeline;
struct pipeline *pipeline_create(struct recording *recording, const struct consumer *consumers,
                                 size_t count);
/* Waits for the next window and works through it. */
MUST_CHECK struct error *pipeline_step(struct pipeline *pipeline);
bool pipeline_is_done(const struct pipeline *pipeline);
/* Between windows: frees the workers and their states, whose caches hold the catalog's ids. */
void pipeline_drop_workers(struct pipeline *pipeline);
void pipeline_destroy(struct pipeline *pipeline);
DEFINE_DESTROYP(pipeline)

/* From `commit`: no later batch is committed. */
void worker_stop_pipeline(struct worker *worker);
