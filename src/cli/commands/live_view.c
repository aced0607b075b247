#include "cli/commands/live_view.h"

#include "cli/commands/record_run.h"
#include "cli/options/view_options.h"

static struct error *watch(const struct live_view *view, struct invocation *invocation,
                           struct feed *feed)
{
    CLEANUP(capture_run_deinit) struct capture_run run = {0};
    CLEANUP(live_profile_deinit) struct live_profile live = {0};
    struct session_options session =
        session_options_for(invocation, &view->capture->target, view->stdout_is_taken);
    session.notify_context = feed;
    TRY(capture_run_open(&run, view->capture, session, view->images, invocation));
    TRY(view->plan(view->context, run.capture.recording, &live));
    live.feed = feed;
    TRY(capture_start(&run.capture));
    struct error *error = live_profile_run(&live, run.capture.recording);
    if (feed && feed->left)
        session_stop(run.session, END_VIEW_CLOSED);
    error = session_wait(run.session, capture_finish(&run.capture, error));
    /* Nothing would read the signals while the user lingers. */
    session_release_signals(run.session);
    if (feed)
        feed_close(feed, !error && !session_was_interrupted(run.session), invocation->status);
    return error;
}

struct error *live_view_run(const struct live_view *view, struct invocation *invocation)
{
    if (!view->in_terminal)
        return watch(view, invocation, NULL);
    CLEANUP(view_options_deinit) struct browser_options options = view_options(invocation, NULL);
    struct feed feed;
    TRY(feed_open(&feed, &options));
    struct error *error = watch(view, invocation, &feed);
    feed_close(&feed, false, 0);
    return error;
}
