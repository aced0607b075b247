#include "tui/screens/syscall_browser.h"

/* Past this many threads, those that have been quiet for longest become one. */
#define MOST_LIVE_THREADS 1000

static void add_earlier(struct syscall_summary *into, const struct syscall_summary *from,
                        struct warnings *warnings)
{
    static const struct traced_thread others = {UINT64_MAX, -1, -1, "[others]", "[others]"};
    size_t count = from->threads.count;
    AUTO_FREE struct summary_thread *threads =
        xmemdup(from->threads.items, count * sizeof *threads);
    /* Each summary starts with the threads that were active last, so the oldest are at its end. */
    for (size_t i = 0; i < count; i++) {
        __typeof__(threads->key) key = {threads[i].key.identity};
        if (i >= MOST_LIVE_THREADS && !table_find(&into->threads, &key))
            threads[i].thread = others;
    }
    if (count > MOST_LIVE_THREADS)
        warnings_add(warnings, "limit",
                     "a live view keeps the %d threads that were active last, and the rest count "
                     "as [others]; use 'stint trace record' to keep them all",
                     MOST_LIVE_THREADS);
    struct syscall_summary folded = {.threads = {{threads, count}}, .cells = from->cells};
    syscall_summary_merge(into, &folded);
}

static void name_threads(struct syscall_summary *into, const struct syscall_summary *from)
{
    vector_for_each (thread, &from->threads)
        syscall_summary_thread(into, &thread->thread);
}

/* Moves what the collector has gathered into a new snapshot, so that the collector never grows. */
static void take_snapshot(struct syscall_browser *browser)
{
    struct syscall_summary *recent = &browser->collector.whole;
    struct syscall_summary sum = {.histograms = recent->histograms};
    bool restarts = atomic_exchange(&browser->feed.wants_reset, false) || browser->feed.zeroing;
    name_threads(&sum, recent);
    if (browser->last && !restarts)
        add_earlier(&sum, &browser->last->summary, browser->options.warnings);
    syscall_summary_merge(&sum, recent);
    syscall_summary_deinit(recent);
    snapshot_release((struct snapshot *)browser->last);
    browser->last = syscall_snapshot_create(&sum);
    browser->last->snapshot.references++;
    feed_publish(&browser->feed, &browser->last->snapshot);
}

static void begin(void *context, const struct syscall_collector *collector,
                  const char *slow_because)
{
    struct syscall_browser *browser = context;
    if (collector->capture == CAPTURE_PTRACE)
        warnings_add(browser->options.warnings, "ptrace",
                     "tracing with ptrace, the slow way, and times include the tracer; %s",
                     slow_because ?: "the fast way is BPF, as root");
    feed_start(&browser->feed, &browser->screen.screen, &syscall_kind);
}

static void interval(void *context, UNUSED const struct syscall_collector *collector,
                     UNUSED struct interval span)
{
    take_snapshot(context);
}

static bool idle(void *context)
{
    struct syscall_browser *browser = context;
    browser->feed.lost = browser->collector.lost;
    return !browser->feed.left;
}

static void end(void *context, UNUSED const struct syscall_collector *collector)
{
    idle(context);
}

struct error *syscall_browser_open(struct syscall_browser *browser,
                                   const struct browser_options *options,
                                   struct syscall_collector_options collecting, bool live)
{
    browser->options = *options;
    browser->live = live;
    if (live) {
        TRY(feed_open(&browser->feed, options));
        browser->observer = (struct syscall_observer){browser, begin, .interval = interval,
                                                      .idle = idle, .end = end};
    }
    collecting.interval_ns = !live ? 0 : collecting.interval_ns ?: NS_PER_SECOND;
    syscall_collector_init(&browser->collector, &collecting, &browser->observer);
    return NULL;
}

struct error *syscall_browser_finish(struct syscall_browser *browser, bool show, int status)
{
    struct error *error = NULL;
    if (browser->live) {
        feed_close(&browser->feed, show, status);
    } else if (show) {
        browser->screen.snapshot = syscall_snapshot_create(&browser->collector.whole);
        error = browser_show(&browser->options, &browser->screen.screen, &syscall_kind);
    }
    snapshot_release((struct snapshot *)browser->last);
    syscall_screen_deinit(&browser->screen);
    syscall_collector_deinit(&browser->collector);
    return error;
}
