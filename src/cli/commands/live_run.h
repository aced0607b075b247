/* A capture that a command reads as it happens, and that is never saved. A zeroed run is empty. */
#pragma once

#include "cli/options/record_options.h"
#include "session/live_session.h"

struct live_run {
    struct recorder *recorder;
    struct session session;
    bool started; /* as capture_start sets it */
};

/* Once `started`, the run needs live_run_finish, even after an error. */
MUST_CHECK struct error *live_run_start(struct live_run *run, struct capture_options *options,
                                        bool stdout_is_taken, const struct image_options *images,
                                        struct invocation *invocation);
/* Ends the capture and sets the workload's status. The catalog stays, for the results. */
MUST_CHECK struct error *live_run_finish(struct live_run *run, struct invocation *invocation);
void live_run_deinit(struct live_run *run);
