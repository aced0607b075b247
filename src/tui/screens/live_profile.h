/* Follows a live recording, and makes a snapshot of its profile at each refresh: for the browser,
 * or for text. Memory does not grow with time, since the catalog is emptied after each. */
#pragma once

#include "analysis/profile/retained.h"
#include "analysis/spans/spans.h"
#include "tui/feed.h"
#include "tui/screens/profile_screen.h"

struct profile_snapshot {
    struct snapshot snapshot;
    struct retained retained;
    struct frame_table frames;
    uint64_t unmatched_begins, unmatched_ends;
};

struct live_profile {
    /* Set these, and zero the rest. */
    struct profile *profile;  /* holds what has come since the last refresh */
    struct spans *spans;      /* which fills it; NULL for samples, whose figures fade */
    struct profile_view view; /* without `profile` and `frames` */
    unsigned detail;          /* of enum frame_detail */
    uint64_t interval_ns;
    bool zeroing;      /* each refresh starts from nothing */
    struct feed *feed; /* open; or NULL, and then `print` gets each snapshot */
    struct error *(*print)(void *context, const struct profile_view *view, uint64_t lost);
    void *context;

    struct profile_snapshot *last;
    struct profile_screen *screen;
    uint64_t refreshes;
};

/* Returns when the recording has ended or the user has left. */
MUST_CHECK struct error *live_profile_run(struct live_profile *live, struct recording *recording);
/* After the feed is closed, and before the catalog goes. */
void live_profile_deinit(struct live_profile *live);
