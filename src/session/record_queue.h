/* Carries records from the thread that drains the rings to a reader. The reader's slowness never
 * holds up the rings until a few hundred megabytes wait; then stack copies are dropped, and at last
 * the kernel counts events as lost. */
#pragma once

#include "capture/sample/recorder.h"
#include "perfdata/reader.h"

struct record_queue;

/* The reader gets `description` first, and can open a recording on that alone. */
struct record_queue *record_queue_create(struct bytes description);
void record_queue_destroy(struct record_queue *queue);

struct record_sink record_queue_sink(struct record_queue *queue);
/* From the writer: nothing more will come. */
void record_queue_end(struct record_queue *queue);

struct record_source record_queue_source(struct record_queue *queue);
/* From the reader: it will read no more, so the writer must not wait for room. */
void record_queue_abandon(struct record_queue *queue);
