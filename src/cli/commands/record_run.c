#include "cli/commands/record_run.h"

#include <signal.h>

#include "base/escape.h"
#include "cli/process/diagnostic.h"
#include "session/save.h"

struct error *capture_open(struct capture_options *options, const struct workload_options *workload,
                           struct invocation *invocation, struct recorder **recorder)
{
    TRY(capture_settle(options, invocation));
    struct recorder_options settled = {&options->target, &options->events.specs, options->sampling,
                                       invocation->argv, invocation->command_line};
    if (workload)
        settled.workload_options = *workload;
    return recorder_open(&settled, invocation->warnings, recorder);
}

struct error *capture_start(struct recorder *recorder, struct invocation *invocation, bool *started)
{
    CLEANUP(error_destroyp) struct error *error = recorder_start(recorder);
    *started = !error;
    if (!error || !recorder->workload.reaped)
        return TAKE(error);
    diagnostic_print("%s", error->message);
    invocation->status = recorder->workload.status;
    return NULL;
}

PRINTF_LIKE(1, 2) static void announce(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = xvasprintf(format, arguments);
    va_end(arguments);
    AUTO_OUTPUT struct output output = OUTPUT_STDERR;
    output_string(&output, "[ stint record: ");
    escape_text(&output, message);
    output_string(&output, " ]\n");
    error_discard(output_flush(&output));
}

static void announce_part(const char *path)
{
    announce("Dump %s", path);
}

static void sum_up(const struct recorder *recorder, const struct saver *saver, bool quiet)
{
    if (recorder->lost && !recorder->rings.were_full)
        warnings_add(recorder->warnings, "lost",
                     "the kernel lost %" PRIu64
                     " sample%s although the buffers had room, as when its timer runs late; use a "
                     "lower -F or a larger -c",
                     recorder->lost, plural(recorder->lost));
    else if (recorder->lost)
        warnings_add(recorder->warnings, "lost",
                     "the kernel lost %" PRIu64
                     " event%s because the buffers (%zu KB for each CPU) were "
                     "full; raise -m, or record fewer events (-F, -c, --filter)",
                     recorder->lost, plural(recorder->lost), recorder->rings.size >> 10);
    if (recorder->throttled)
        warnings_add(recorder->warnings, "throttled",
                     "the kernel throttled sampling %" PRIu64 " time%s; use a lower -F",
                     recorder->throttled, plural(recorder->throttled));
    if (saver->full)
        warnings_add(recorder->warnings, "max_size",
                     "recording stopped at the size that --max-size allows");
    AUTO_FREE char *original =
        saver->options.compression
            ? xasprintf(", compressed from %.3f MB", (double)saver->raw_bytes / (1 << 20))
            : xstrdup("");
    if (!quiet)
        announce("Captured and wrote %.3f MB %s%s (%" PRIu64 " samples)%s",
                 (double)saver->bytes / (1 << 20), saver->options.path,
                 saver->options.switches ? ".<timestamp>" : "", saver->samples, original);
}

struct error *capture_to_file(struct capture_options *options, const struct save_options *save,
                              struct invocation *invocation, bool *started)
{
    struct saver_options where = save->saver;
    where.path = where.path ? where.path : "perf.data";
    where.switched = save->quiet ? NULL : announce_part;
    if (where.most_files && !where.switches)
        return error_usage("--switch-max-files goes with --switch-output; give that too");
    CLEANUP(recorder_destroyp) struct recorder *recorder = NULL;
    CLEANUP(saver_deinit) struct saver saver = {0};
    TRY(capture_open(options,
                     &(struct workload_options){.stdout_to_stderr = save->workload_to_stderr ||
                                                                    !strcmp(where.path, "-")},
                     invocation, &recorder));
    /* A closed pipe or a file limit must come back as an error, so that the probes are removed. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    TRY(saver_open(&saver, &where));
    TRY(capture_start(recorder, invocation, started));
    if (!*started)
        return NULL;
    struct error *error = capture_save(recorder, &saver);
    int status = recorder_finish(recorder);
    if (error)
        return error->number
                   ? error_advise(
                         error, "recording stopped there, and what was written before can be read")
                   : error;
    /* A workload that we ended ourselves did not fail. */
    invocation->status = saver.full ? 0 : status;
    if (!save->no_cache)
        recorder_fill_cache(recorder);
    sum_up(recorder, &saver, save->quiet);
    return NULL;
}
