#include "cli/commands/record_run.h"

#include "analysis/load/profile_loader.h"
#include "base/escape.h"
#include "session/save.h"
#include "text/description.h"

static struct error *open_events(struct capture_run *run, struct capture_options *options,
                                 struct session_options session, const struct saver_options *saving,
                                 struct invocation *invocation)
{
    TRY(capture_settle(options, invocation));
    session.control = options->control;
    TRY(session_create(&session, &run->session));
    return capture_open(&run->capture, run->session,
                        (struct recorder_options){.specs = &options->events.specs,
                                                  .sampling = options->sampling,
                                                  .command_line = invocation->command_line,
                                                  .is_saved = saving != NULL,
                                                  .has_parts = saving && saver_makes_parts(saving),
                                                  .warnings = invocation->warnings});
}

struct error *capture_run_open(struct capture_run *run, struct capture_options *options,
                               struct session_options session, const struct image_options *images,
                               struct invocation *invocation)
{
    TRY(open_events(run, options, session, NULL, invocation));
    return capture_open_recording(&run->capture, *images, invocation->warnings);
}

struct error *capture_run_load(struct capture_run *run, struct profile_loader *loader)
{
    struct capture *capture = &run->capture;
    TRY(profile_loader_begin(loader, capture->recording));
    TRY(capture_start(capture));
    return session_wait(run->session,
                        capture_finish(capture, profile_loader_read(loader, capture->recording)));
}

void capture_run_deinit(struct capture_run *run)
{
    capture_deinit(&run->capture);
    session_destroyp(&run->session);
}

struct error *capture_print_events(struct output *output, const event_spec_list *specs)
{
    vector_for_each (spec, specs) {
        escape_text(output, spec->name);
        output_string(output, ": ");
        attr_print(output, &spec->attr, ": ");
        if (spec->call_graph.mode == CALL_GRAPH_AUTO)
            output_printf(output, ", user_stacks: %s",
                          spec->call_graph.walk == WALK_BY_COPY ? "copied"
                                                                : "walked in the kernel");
        output_char(output, '\n');
    }
    return output_flush(output);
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

static void sum_up(const struct recorder *recorder, const struct saver *saver, bool quiet,
                   struct warnings *warnings)
{
    const struct recorder_totals *totals = recorder_totals(recorder);
    if (totals->lost && !totals->was_full)
        warnings_add(warnings, "lost",
                     "the kernel lost %" PRIu64
                     " sample%s although the buffers had room, as when its timer runs late; use a "
                     "lower -F or a larger -c",
                     totals->lost, plural(totals->lost));
    else if (totals->lost)
        warnings_add(warnings, "lost",
                     "the kernel lost %" PRIu64
                     " event%s because the buffers (%zu KB for each CPU) were "
                     "full; raise -m, or record fewer events (-F, -c, --filter)",
                     totals->lost, plural(totals->lost), recorder_plan(recorder)->ring_bytes >> 10);
    if (totals->throttled)
        warnings_add(warnings, "throttled",
                     "the kernel throttled sampling %" PRIu64 " time%s; use a lower -F",
                     totals->throttled, plural(totals->throttled));
    if (saver->full)
        warnings_add(warnings, "max_size", "recording stopped at the size that --max-size allows");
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
                              struct invocation *invocation)
{
    struct saver_options where = save->saver;
    where.path = where.path ? where.path : "perf.data";
    where.switched = save->quiet ? NULL : announce_part;
    where.fills_cache = !save->no_cache;
    bool has_parts = saver_makes_parts(&where);
    if (where.most_files && !has_parts)
        return error_usage("--switch-max-files goes with --switch-output; give that too");
    if (where.recent_bytes && (where.largest || where.switch_bytes))
        return error_usage(
            "--overwrite=SIZE bounds each file; leave out --max-size and --switch-output=SIZE");
    /* A whole file at once takes longer to write than a burst takes to fill the rings. */
    where.is_asynchronous |= where.recent_bytes > 0;
    struct session_options session = session_options_for(
        invocation, &options->target, save->workload_to_stderr || !strcmp(where.path, "-"));
    session.keeps_usr2 = has_parts;
    CLEANUP(capture_run_deinit) struct capture_run run = {0};
    CLEANUP(saver_deinit) struct saver saver = {0};
    TRY(open_events(&run, options, session, &where, invocation));
    TRY(saver_open(&saver, &where));
    AUTO_OUTPUT struct output details = OUTPUT_STDERR;
    if (save->verbose)
        error_discard(capture_print_events(&details, &options->events.specs));
    TRY(capture_save(&run.capture, &saver, invocation->warnings));
    /* A command that we ended ourselves did not fail. */
    if (saver.full)
        invocation->status = 0;
    if (!save->no_cache)
        recorder_fill_cache(run.capture.recorder);
    sum_up(run.capture.recorder, &saver, save->quiet, invocation->warnings);
    session_release_signals(run.session);
    invocation->was_interrupted = session_was_interrupted(run.session);
    return NULL;
}
