#include "cli/commands/live_run.h"

#include "cli/commands/record_run.h"

struct error *live_run_start(struct live_run *run, struct capture_options *options,
                             bool stdout_is_taken, const struct image_options *images,
                             struct invocation *invocation)
{
    TRY(capture_open(options, &(struct workload_options){stdout_is_taken}, invocation,
                     &run->recorder));
    run->recorder->binaries.never_cached = true;
    TRY(capture_start(run->recorder, invocation, &run->started));
    return run->started ? session_open(&run->session, run->recorder, images, invocation->warnings)
                        : NULL;
}

struct error *live_run_finish(struct live_run *run, struct invocation *invocation)
{
    struct error *error = session_close(&run->session);
    invocation->status = recorder_finish(run->recorder);
    return error;
}

void live_run_deinit(struct live_run *run)
{
    session_deinit(&run->session);
    recorder_destroyp(&run->recorder);
}
