/* Gives a sliced recording's threads and stacks the page's own numbers. They follow from the
 * contents, so the page has the same bytes however many threads read the recording. */
#pragma once

#include "analysis/profile/frame_table.h"
#include "analysis/slices/slices.h"

/* Frames beyond this many from the leaf are left out of a path, as in a report. */
#define DEEPEST_PAGE_PATH UINT16_MAX

/* A span is shown as one more frame, called by the code that began it. */
struct span_frame {
    const char *name, *category;
    bool is_idle; /* it waits for something to do, rather than for a lock */
};

/* Frames are numbered as in `frames`, and after those as in `span_frames`. */
struct page_path {
    const uint32_t *frames; /* root first */
    uint32_t depth;
    uint32_t own; /* the frame that takes its Self time */
};

struct numbering {
    struct frame_table frames;
    VECTOR(struct span_frame) span_frames;
    VECTOR(struct page_path) paths;   /* ordered by their frames */
    VECTOR(struct thread_id) threads; /* by pid, tid and name */
    frame_list enclosure_frames;      /* for each enclosure */
    struct interner spellings;
};

/* `detail` is of enum frame_detail. Afterwards each cell's threads and stacks index `threads` and
 * `paths`, and it has no name. */
void numbering_init(struct numbering *numbering, struct slices *data, unsigned detail);
void numbering_deinit(struct numbering *numbering);
