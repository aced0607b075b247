#include "cli/commands/live_view.h"

#include "cli/commands/live_run.h"
#include "cli/options/view_options.h"

static struct error *capture(const struct live_view *view, struct invocation *invocation,
                             struct feed *feed)
{
    CLEANUP(live_run_deinit) struct live_run run = {0};
    CLEANUP(live_profile_deinit) struct live_profile live = {0};
    struct error *error =
        live_run_start(&run, view->capture, view->stdout_is_taken, view->images, invocation);
    if (!run.started)
        return error;
    error = error ?: view->plan(view->context, run.session.recording, &live);
    live.feed = feed;
    error = error ?: live_profile_run(&live, run.session.recording);
    error = error_first(error, live_run_finish(&run, invocation));
    /* The recorder holds back signals, and nothing would read them while the user lingers. */
    stop_deinit(&run.recorder->stop);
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
