#include "cli/commands/export_run.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/destination.h"
#include "cli/process/fatal_signals.h"
#include "cli/process/web_browser.h"
#include "export/arguments.h"
#include "export/staging.h"

static _Atomic(const char *) unfinished;

static void remove_and_die(int number)
{
    const char *temporary = unfinished;
    if (temporary)
        staging_remove(temporary);
    raise(number);
}

static struct error *write_guarded(const struct export_format *format, const struct export_job *job,
                                   const char *temporary)
{
    unfinished = temporary;
    if (temporary)
        on_fatal_signals(remove_and_die);
    signal(SIGXFSZ, SIG_IGN);
    struct error *error = format->write(job);
    unfinished = NULL;
    return error;
}

static struct error *check_options(const struct export_format *format,
                                   const struct export_settings *settings)
{
    const struct export_options *options = &settings->options;
    const struct {
        enum export_option option;
        const char *name;
        bool given;
    } rows[] = {
        {EXPORT_EVENT, "event", options->event != NULL},
        {EXPORT_COUNT, "count", options->count},
        {EXPORT_SPANS, "spans", options->spans},
        {EXPORT_BASE, "base", options->base.count > 0},
        {EXPORT_TITLE, "title", options->title != NULL},
        {EXPORT_NO_INLINE, "no-inline", options->no_inline},
        {EXPORT_MAX_STACK, "max-stack", options->max_stack > 0},
        {EXPORT_ALL, "all", options->all},
        {EXPORT_TOD, "tod", options->tod},
        {EXPORT_OPEN, "open", options->open},
        {EXPORT_LOCKS, "locks", options->locks},
        {EXPORT_PAIR, "begin", options->begin != NULL},
        {EXPORT_PAIR, "end", options->end != NULL},
        {EXPORT_PAIR, "key", options->key != NULL},
        {EXPORT_SOURCES, "sources", options->sources},
        {EXPORT_WEIGHT, "weight", settings->filter.weight != NULL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (!rows[i].given || format->options & rows[i].option)
            continue;
        CLEANUP(string_list_deinit) string_list takers = {0};
        for (const struct export_format *const *each = export_formats; *each; each++) {
            if ((*each)->options & rows[i].option)
                string_list_add(&takers, (*each)->name);
        }
        AUTO_FREE char *names = string_list_join(&takers, ", ");
        return error_usage("the %s format does not take --%s; it is for %s", format->name,
                           rows[i].name, names);
    }
    if (options->count && settings->filter.weight)
        return error_usage("--count and --weight each choose the weight; give only one");
    if (options->spans && options->event)
        return error_usage(
            "--event chooses among samples, and --spans exports none; give only one");
    return NULL;
}

static struct error *write_folder(const struct export_format *format, struct export_job *job,
                                  const char *path)
{
    if (!path || !strcmp(path, "-"))
        return error_usage("the %s format is a folder; name it with -o", format->name);
    CLEANUP(staging_deinit) struct staging staging = {0};
    TRY(staging_open(&staging, path));
    job->folder = staging.temporary;
    TRY(write_guarded(format, job, staging.temporary));
    return staging_finish(&staging);
}

static struct error *write_file(const struct export_format *format, struct export_job *job,
                                const char *path, struct inputs *inputs)
{
    CLEANUP(destination_deinit) struct destination destination = {0};
    TRY(destination_open(&destination, path, STDOUT_FILENO));
    if (isatty(destination.output.fd)) {
        if (format->shape == EXPORT_BINARY)
            return error_usage("the %s format is binary, and not for a terminal; use -o FILE",
                               format->name);
        inputs_hide_progress(inputs);
    }
    job->output = &destination.output;
    TRY(write_guarded(format, job, destination.temporary));
    TRY(destination_finish(&destination));
    return job->options->open ? web_browser_open(path) : NULL;
}

static struct error *check_not_input(const char *output, const string_list *paths)
{
    struct stat target, source;
    if (!output || stat(output, &target) || !S_ISREG(target.st_mode))
        return NULL;
    vector_for_each (path, paths) {
        if (!stat(*path, &source) && source.st_dev == target.st_dev &&
            source.st_ino == target.st_ino)
            return error_usage("the export would replace its own input, %s; name another output",
                               *path);
    }
    return NULL;
}

struct error *export_run(const struct export_format *format, const struct export_settings *settings,
                         struct invocation *invocation)
{
    TRY(check_options(format, settings));
    if (settings->options.open && (!settings->output || !strcmp(settings->output, "-")))
        return error_usage("--open needs a file to show; name one with -o");
    CLEANUP(inputs_deinit) struct inputs inputs = {0};
    TRY(inputs_open(&inputs, &settings->input, invocation));
    inputs.narrowing.of_spans = settings->options.spans;
    if (!format->merges && inputs.paths.count > 1)
        return error_usage("the %s format holds one recording, and -i names %zu; export each",
                           format->name, inputs.paths.count);
    TRY(check_not_input(settings->output, &inputs.paths));
    TRY(check_not_input(settings->output, &settings->options.base));
    struct export_job job = {inputs.catalog, inputs_recordings(&inputs), &settings->filter,
                             &settings->options};
    job.recordings.prepare = settings->options.arguments ? NULL : arguments_hide;
    return format->shape == EXPORT_FOLDER ? write_folder(format, &job, settings->output)
                                          : write_file(format, &job, settings->output, &inputs);
}
