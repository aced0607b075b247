/* Connects a live capture to a browser. The capture stays on the calling thread, where ptrace and
 * the stop signals need it, and hands finished snapshots to the browser, which has a thread of its
 * own: neither waits for the other. */
#pragma once

#include <stdatomic.h>

#include "tui/browser.h"

/* The start of something that does not change once it is published. */
struct snapshot {
    atomic_int references;
    void (*destroy)(struct snapshot *snapshot);
};

/* Accepts NULL. */
void snapshot_release(struct snapshot *snapshot);

struct feed {
    /* From the browser. The capture clears `wants_reset`. */
    atomic_bool left, wants_reset, zeroing;
    /* From the capture. */
    atomic_uint_fast64_t lost, started, ended; /* the last two are moments, or 0 */
    atomic_bool dismissed;
    atomic_int status;
    _Atomic(struct snapshot *) latest;
    /* The browser holds it except while it waits for a key, since it may be looking up symbols. */
    pthread_mutex_t symbols_lock;

    struct browser browser;
    struct screen *screen;
    const struct screen_kind *kind;
    pthread_t thread;
};

/* Opens the terminal, so call it before the workload is forked. */
MUST_CHECK struct error *feed_open(struct feed *feed, const struct browser_options *options);
/* Starts the browser. The screen has to be able to draw itself already. */
void feed_start(struct feed *feed, struct screen *screen, const struct screen_kind *kind);
/* Takes over a reference. */
void feed_publish(struct feed *feed, struct snapshot *snapshot);
/* Closes the terminal. With `linger` the last figures first stay until the user leaves.
 * Does nothing the second time. */
void feed_close(struct feed *feed, bool linger, int status);
