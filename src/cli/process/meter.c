#include "cli/process/meter.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/parallel.h"

#define QUIET_TIME (500 * NS_PER_MS)
#define METER_INTERVAL (100 * NS_PER_MS)

struct meter {
    pthread_mutex_t lock;
    uint64_t due;
    bool visible;
};

static void draw_meter(struct meter *meter, const char *action, const char *name, uint64_t done,
                       uint64_t total)
{
    AUTO_OUTPUT struct output line = OUTPUT_STDERR;
    output_printf(&line, "\r\033[K%s ", action);
    escape_text_fitted(&line, name, MIN(escaped_width(name), 50));
    if (done || total)
        output_printf(&line, ": %" PRIu64 "%s", total ? done * 100 / total : done >> 20,
                      total ? "%" : " MB");
    meter->visible = true;
    error_discard(output_flush(&line));
}

/* Work that cannot be measured is announced once, so that is drawn at once. */
static void report_progress(void *context, const char *action, const char *name, uint64_t done,
                            uint64_t total)
{
    struct meter *meter = context;
    uint64_t now = monotonic_ns();
    pthread_mutex_lock(&meter->lock);
    if (now >= meter->due || (!done && !total)) {
        meter->due = now + METER_INTERVAL;
        draw_meter(meter, action, name, done, total);
    }
    pthread_mutex_unlock(&meter->lock);
}

static void erase_progress(void *meter)
{
    meter_erase(meter);
}

struct meter *meter_attach(struct progress *progress)
{
    if (!isatty(STDERR_FILENO))
        return NULL;
    struct meter *meter = NEW(struct meter);
    meter->due = monotonic_ns() + QUIET_TIME;
    *progress =
        (struct progress){.report = report_progress, .erase = erase_progress, .context = meter};
    return meter;
}

void meter_erase(struct meter *meter)
{
    static const char erase[] = "\r\033[K";
    if (!meter)
        return;
    pthread_mutex_lock(&meter->lock);
    if (meter->visible)
        write_fully(STDERR_FILENO, erase, sizeof erase - 1);
    meter->visible = false;
    pthread_mutex_unlock(&meter->lock);
}
