#include "cli/live_view.h"

#include "cli/view_options.h"
#include "pipeline/session.h"

static struct error *capture(const struct live_view *view, struct invocation *invocation,
                             struct feed *feed)
{
    CLEANUP(recorder_destroyp) struct recorder *recorder = NULL;
    CLEANUP(session_deinit) struct session session = {0};
    CLEANUP(live_profile_deinit) struct live_profile live = {0};
    bool started;
    TRY(capture_open(view->capture, &(struct workload_options){view->stdout_is_taken}, invocation,
                     &recorder));
    recorder->binaries.never_cached = true;
    TRY(capture_start(recorder, invocation, &started));
    if (!started)
        return NULL;
    struct error *error = session_open(&session, recorder, view->images, invocation->warnings);
    error = error ?: view->plan(view->context, session.recording, &live);
    live.feed = feed;
    error = error ?: live_profile_run(&live, session.recording);
    error = error_first(error, session_close(&session));
    invocation->status = recorder_finish(recorder);
    /* The recorder holds back signals, and nothing would read them while the user lingers. */
    stop_deinit(&recorder->stop);
    if (feed)
        feed_close(feed, !error, invocation->status);
    return error;
}

struct error *live_view_run(const struct live_view *view, struct invocation *invocation)
{
    if (!view->in_terminal)
        return capture(view, invocation, NULL);
    CLEANUP(view_options_release) struct browser_options options = view_options(invocation, NULL);
    struct feed feed;
    TRY(feed_open(&feed, &options));
    struct error *error = capture(view, invocation, &feed);
    feed_close(&feed, false, 0);
    return error;
}
