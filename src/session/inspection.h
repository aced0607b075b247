/* Looks at a running target once. Its threads become a small recording, so that their stacks are
 * unwound and named like any other. */
#pragma once

#include "analysis/stuck/stuck_report.h"
#include "capture/sample/runtime_follower.h"
#include "capture/symbols/binaries.h"

/* A zeroed one is empty. */
struct inspection {
    struct stuck_report report;

    struct target target;
    struct thread_views views;
    struct binaries binaries;
    struct runtime_follower runtimes;
    struct walk_exchange exchange;
    struct record_queue *queue;
    struct catalog *catalog;
    struct recording *recording;
};

/* `options` name processes or threads. Call inspection_deinit even after an error. */
MUST_CHECK struct error *inspection_run(struct inspection *inspection,
                                        const struct target_options *options,
                                        struct image_options images, struct warnings *warnings);
void inspection_deinit(struct inspection *inspection);
