/* Writes Trace Event JSON. Viewers want the slices of a thread to nest, so each thread has several
 * tracks, which are threads of their own in the file. One thread at a time. */
#pragma once

#include "analysis/sched/scheduler.h"
#include "analysis/spans/spans.h"
#include "export/names.h"

struct thread_tracks;

/* Set `output`, `recording` and the first members of `names`, and leave the rest zeroed. */
struct tracks {
    struct output *output;
    const struct recording *recording;
    struct name_cache names;
    uint64_t slices;

    TABLE(struct thread_tracks) threads;
};

void tracks_begin(struct tracks *tracks);
/* Samples that follow one another make a flame chart: each covers the `length` before its time. */
void tracks_add_sample(struct tracks *tracks, struct thread_id id, struct stack_id stack,
                       uint64_t time, uint64_t length);
/* A slice without duration. `members` is JSON for its name and arguments. */
void tracks_add_event(struct tracks *tracks, struct thread_id id, uint64_t time,
                      struct bytes members);
/* `context` is the tracks. Spans come in the order of their ends. */
void tracks_add_stretch(void *context, const struct stretch *stretch);
void tracks_add_span(void *context, const struct span *span);
/* Closes what is open, and names the tracks. */
void tracks_end(struct tracks *tracks);
void tracks_deinit(struct tracks *tracks);
