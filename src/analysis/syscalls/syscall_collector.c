#include "analysis/syscalls/syscall_collector.h"

#include "analysis/syscalls/syscall_fold.h"
#include "base/parse.h"

#define FEWEST_TO_FOLD 256
#define DIGITS "0123456789"

/* A local socket has the inode of its peer only from the accept until that one is closed, so
 * leaving it out keeps the socket in one row. NULL for any other path. */
static char *without_peer(const char *path)
{
    const char *inode = path && after_prefix(path, "UNIX") ? strchr(path, '[') : NULL;
    const char *end = inode ? inode + 1 + strspn(inode + 1, DIGITS) : "";
    const char *peer = after_prefix(end, "->");
    return peer ? xasprintf("%.*s%s", (int)(end - path), path, peer + strspn(peer, DIGITS)) : NULL;
}

static const char *row_for(struct syscall_collector *collector, const char *path)
{
    if (collector->paths.count < MOST_PATHS)
        interner_add_string(&collector->paths, path);
    if (strcmp(path, FURTHER_PATHS) != 0 &&
        interner_find(&collector->paths, path, strlen(path), &(uint32_t){0}))
        return path;
    collector->has_further_paths = true;
    return FURTHER_PATHS;
}

static uint32_t place_of(struct syscall_collector *collector, struct traced_thread thread,
                         const char *path)
{
    AUTO_FREE char *shorter = without_peer(path);
    thread.path = path ? row_for(collector, shorter ?: path) : NULL;
    thread.host = collector->options.host;
    return syscall_summary_thread(&collector->recent, &thread);
}

static void take_tally(void *context, const struct traced_thread *thread,
                       const struct syscall_tally *tally)
{
    struct syscall_collector *collector = context;
    syscall_summary_add(&collector->recent, place_of(collector, *thread, tally->path), tally);
}

static void take_usage(void *context, const struct traced_thread *thread,
                       const struct thread_usage *usage)
{
    struct syscall_collector *collector = context;
    syscall_summary_add_usage(&collector->recent, place_of(collector, *thread, NULL), usage);
}

void syscall_collector_end_thread(struct syscall_collector *collector,
                                  const struct traced_thread *thread)
{
    if (!collector->options.summary || syscall_mode_shows_thread(collector->options.mode, thread))
        return;
    u64_table_get(&collector->ended, thread->identity);
    if (collector->ended.count < collector->fold_at + FEWEST_TO_FOLD)
        return;
    syscall_fold(&collector->recent, &collector->whole, collector->options.mode, &collector->ended);
    collector->epoch++;
    /* Folding copies all that stays, so it waits for as many more. */
    collector->fold_at =
        collector->ended.count + collector->recent.threads.count + collector->whole.threads.count;
}

static void take_end(void *context, const struct traced_thread *thread)
{
    syscall_collector_end_thread(context, thread);
}

static bool takes_lines_at(const struct syscall_collector *collector, uint64_t time)
{
    uint64_t delay = collector->options.delay_ns;
    return !collector->stopped && (!delay || time >= collector->start + delay);
}

void syscall_collector_event(struct syscall_collector *collector,
                             const struct traced_thread *thread, const struct traced_event *event)
{
    const struct syscall_observer *observer = collector->observer;
    if (observer->event && takes_lines_at(collector, event->time))
        collector->stopped = !observer->event(observer->context, thread, event);
}

static void take_signal(void *context, const struct traced_thread *thread,
                        const struct traced_event *event)
{
    syscall_collector_event(context, thread, event);
}

static void take_line(void *context, const struct traced_thread *thread,
                      const struct syscall_event *event)
{
    struct syscall_collector *collector = context;
    const struct syscall_observer *observer = collector->observer;
    if (takes_lines_at(collector, event->end))
        collector->stopped = !observer->line(observer->context, thread, event);
}

void syscall_collector_init(struct syscall_collector *collector,
                            const struct syscall_collector_options *options,
                            const struct syscall_observer *observer)
{
    *collector = (struct syscall_collector){
        .options = *options,
        .observer = observer,
        .sink = {.context = collector,
                 .tally = options->summary ? take_tally : NULL,
                 .usage = options->summary ? take_usage : NULL,
                 .end = take_end,
                 .line = observer->line ? take_line : NULL,
                 .signal = observer->line && options->signals ? take_signal : NULL,
                 .filter = options->filter,
                 .lost = &collector->lost},
        .epoch = 1,
        .recent.histograms = options->percentiles,
        .whole.histograms = options->percentiles,
        .next_cut = UINT64_MAX,
    };
}

static uint64_t after(uint64_t moment, uint64_t duration)
{
    return duration && moment + duration > moment ? moment + duration : UINT64_MAX;
}

static void close_interval(struct syscall_collector *collector, uint64_t now)
{
    const struct syscall_observer *observer = collector->observer;
    if (!collector->delaying) {
        syscall_summary_merge(&collector->whole, &collector->recent);
        if (collector->options.interval_ns && observer->interval)
            observer->interval(observer->context, collector,
                               (struct interval){collector->interval_start, now});
    }
    syscall_summary_deinit(&collector->recent);
    collector->epoch++;
    collector->delaying = false;
    collector->interval_start = now;
}

void syscall_collector_begin(struct syscall_collector *collector, enum syscall_capture capture,
                             uint64_t now, const char *slow_because)
{
    const struct syscall_collector_options *options = &collector->options;
    if (collector->capture)
        close_interval(collector, collector->interval_start);
    collector->capture = capture;
    collector->start = collector->interval_start = now;
    collector->delaying = options->delay_ns;
    collector->next_cut = after(now, options->delay_ns ? options->delay_ns : options->interval_ns);
    if (collector->observer->begin)
        collector->observer->begin(collector->observer->context, collector, slow_because);
}

void syscall_collector_cut(struct syscall_collector *collector, uint64_t now)
{
    uint64_t length = collector->options.interval_ns;
    close_interval(collector, now);
    /* Cuts stay on their grid, and those that were missed are not made up for. */
    collector->next_cut =
        length ? after(now - (now - collector->next_cut) % length, length) : UINT64_MAX;
}

bool syscall_collector_idle(struct syscall_collector *collector)
{
    const struct syscall_observer *observer = collector->observer;
    if (observer->idle && !observer->idle(observer->context))
        collector->stopped = true;
    return !collector->stopped;
}

void syscall_collector_end(struct syscall_collector *collector, uint64_t now)
{
    close_interval(collector, MAX(now, collector->interval_start));
    if (collector->observer->end)
        collector->observer->end(collector->observer->context, collector);
}

void syscall_collector_deinit(struct syscall_collector *collector)
{
    syscall_summary_deinit(&collector->recent);
    syscall_summary_deinit(&collector->whole);
    table_deinit(&collector->ended);
    interner_deinit(&collector->paths);
}
