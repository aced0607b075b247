#include "tui/feed.h"

#include "base/parallel.h"

void snapshot_release(struct snapshot *snapshot)
{
    if (snapshot && atomic_fetch_sub(&snapshot->references, 1) == 1)
        snapshot->destroy(snapshot);
}

struct error *feed_open(struct feed *feed, const struct browser_options *options)
{
    *feed = (struct feed){.browser = {.options = *options, .feed = feed}};
    return terminal_open(options->colour);
}

static void *browse(void *context)
{
    struct feed *feed = context;
    pthread_mutex_lock(&feed->symbols_lock);
    browser_run(&feed->browser, feed->screen, feed->kind);
    pthread_mutex_unlock(&feed->symbols_lock);
    feed->left = true;
    if (!feed->ended)
        browser_show_busy("Stopping");
    return NULL;
}

void feed_start(struct feed *feed, struct screen *screen, const struct screen_kind *kind)
{
    feed->screen = screen;
    feed->kind = kind;
    feed->started = monotonic_ns();
    if (thread_start(&feed->thread, browse, feed))
        return;
    feed->screen = NULL;
    feed->left = true;
    warnings_add(feed->browser.options.warnings, "limit",
                 "cannot start a thread for the view; raise 'ulimit -u', or use --stdio");
}

void feed_publish(struct feed *feed, struct snapshot *snapshot)
{
    snapshot_release(atomic_exchange(&feed->latest, snapshot));
    terminal_wake();
}

void feed_close(struct feed *feed, bool linger, int status)
{
    if (feed->ended)
        return;
    feed->status = status;
    feed->ended = monotonic_ns();
    feed->dismissed = !linger;
    terminal_wake();
    if (feed->screen)
        pthread_join(feed->thread, NULL);
    snapshot_release(atomic_exchange(&feed->latest, NULL));
    terminal_close();
}
