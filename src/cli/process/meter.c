#include "cli/process/meter.h"

#include <unistd.h>

#include "base/escape.h"
#include "base/parallel.h"

#define QUIET_TIME (500 * NS_PER_MS)
#define METER_INTERVAL (100 * NS_PER_MS)

struct meter {
    uint64_t due;
    bool visible;
};

static void draw_meter(struct meter *meter, const char *name, uint64_t done, uint64_t total)
{
    AUTO_OUTPUT struct output line = OUTPUT_STDERR;
    output_string(&line, "\r\033[K");
    if (name) {
        output_string(&line, "Reading ");
        escape_text_fitted(&line, name, MIN(escaped_width(name), 50));
        output_printf(&line, ": %" PRIu64 "%s", total ? done * 100 / total : done >> 20,
                      total ? "%" : " MB");
    }
    meter->visible = name != NULL;
    error_discard(output_flush(&line));
}

static void report_progress(void *context, const char *name, uint64_t done, uint64_t total)
{
    struct meter *meter = context;
    uint64_t now = monotonic_ns();
    if (now < meter->due)
        return;
    meter->due = now + METER_INTERVAL;
    draw_meter(meter, name, done, total);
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
    if (meter && meter->visible)
        draw_meter(meter, NULL, 0, 0);
}
