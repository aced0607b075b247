/* What top and spans --tui share: a capture from its start to its end, under a live profile. */
#pragma once

#include "cli/options/record_options.h"
#include "tui/screens/live_profile.h"

struct live_view {
    struct capture_options *capture;
    const struct image_options *images;
    bool in_terminal;
    bool stdout_is_taken;
    /* Sets the first part of `live`, but for its feed, once the events are known. */
    struct error *(*plan)(void *context, struct recording *recording, struct live_profile *live);
    void *context;
};

/* Sets the workload's status. */
MUST_CHECK struct error *live_view_run(const struct live_view *view, struct invocation *invocation);
