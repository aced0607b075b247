#include "cli/commands/record_series.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define SEPARATOR ":::"

struct side {
    const char *folder;
    VECTOR(char *) line; /* what was typed, without the other side's command; ends with NULL */
    int argc;            /* of its command, which ends the line */
};

struct series {
    struct side sides[2];
    size_t count;
    off_t input_start; /* -1 unless standard input is a file */
    bool had_input;
};

static void series_deinit(struct series *series)
{
    for (size_t i = 0; i < series->count; i++)
        vector_deinit(&series->sides[i].line);
}

/* The files of an earlier series would count as runs of this one, even if it never starts. */
static struct error *put_runs_aside(const char *folder)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(file_list_folder(folder, &names));
    vector_for_each (name, &names) {
        size_t digits = strspn(*name, "0123456789");
        if (!digits || strcmp(*name + digits, ".data") != 0)
            continue;
        AUTO_FREE char *path = xasprintf("%s/%s", folder, *name);
        AUTO_FREE char *old = xasprintf("%s.old", path);
        if (rename(path, old))
            return error_system(errno, "cannot rename %s to %s", path, old);
    }
    return NULL;
}

static struct error *make_folder(const char *path, struct stat *status)
{
    AUTO_FREE char *resolved = NULL;
    TRY(path_resolve_trusted(path, &resolved));
    if (mkdir(resolved, 0700) && errno != EEXIST)
        return error_system(errno, "cannot make the folder %s", path);
    if (stat(resolved, status) || !S_ISDIR(status->st_mode))
        return error_create("--repeat writes a folder, and %s is not one; choose another name",
                            path);
    return faccessat(AT_FDCWD, resolved, W_OK | X_OK, AT_EACCESS)
               ? error_system(errno, "cannot write in the folder %s", path)
               : NULL;
}

/* Runs say the same with other figures, so each kind of warning comes from the first that has it.
 */
static void add_new_kinds(struct warnings *warnings, const struct warnings *of_run)
{
    CLEANUP(warnings_deinit) struct warnings added = {0};
    vector_for_each (warning, &of_run->list) {
        if (!warnings_include(warnings, warning->code))
            warnings_add(&added, warning->code, "%s", warning->message);
    }
    warnings_add_all(warnings, &added);
}

/* Its command is the operands from `first` to before `end`. */
static void add_side(struct series *series, const char *folder, const struct invocation *invocation,
                     int first, int end)
{
    struct side *side = &series->sides[series->count++];
    *side = (struct side){.folder = folder, .argc = end - first};
    for (char **word = invocation->command_line; *word != invocation->argv[0]; word++)
        vector_push(&side->line, *word);
    for (int i = first; i < end; i++)
        vector_push(&side->line, invocation->argv[i]);
    vector_push(&side->line, NULL);
}

static struct error *find_separator(const struct invocation *invocation, int *at)
{
    int count = 0;
    for (int i = 0; i < invocation->argc; i++) {
        if (!strcmp(invocation->argv[i], SEPARATOR)) {
            count++;
            *at = i;
        }
    }
    if (count == 1 && *at && *at < invocation->argc - 1)
        return NULL;
    return error_usage("--versus needs two commands with one " SEPARATOR " between them, as in "
                       "'./old " SEPARATOR " ./new'");
}

static struct error *check_series(const struct series_options *options,
                                  const struct save_options *save, int argc)
{
    if (!options->runs)
        return error_usage("--versus takes turns between two commands; give --repeat too");
    if (!argc)
        return error_usage("--repeat needs a command to repeat");
    if (!save->saver.path || !strcmp(save->saver.path, "-"))
        return error_usage("--repeat writes a folder; name it with -o");
    if (options->other_folder && !strcmp(options->other_folder, "-"))
        return error_usage("--versus writes a folder; give it a name");
    if (saver_makes_parts(&save->saver))
        return error_usage("choose one of --repeat and %s",
                           save->saver.switches ? "--switch-output" : "--overwrite");
    return NULL;
}

static struct error *prepare_folders(const struct series *series)
{
    struct stat made[2] = {0};
    for (size_t i = 0; i < series->count; i++)
        TRY(make_folder(series->sides[i].folder, &made[i]));
    if (made[0].st_dev == made[1].st_dev && made[0].st_ino == made[1].st_ino)
        return error_usage("-o and --versus name the same folder; give each command its own");
    for (size_t i = 0; i < series->count; i++)
        TRY(put_runs_aside(series->sides[i].folder));
    return NULL;
}

/* Each run has its own warnings, since a recording keeps those of its run. */
static struct error *record_turn(const struct side *side, const struct save_options *save,
                                 struct invocation *invocation, run_recorder *record,
                                 const void *context)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct invocation run = *invocation;
    run.argc = side->argc;
    run.argv = vector_last(&side->line) - side->argc;
    run.command_line = side->line.items;
    run.warnings = &warnings;
    run.status = 0;
    struct error *error = record(context, save, &run);
    if (!error && run.status && !run.was_interrupted)
        warnings_add(&warnings, "failed_run", "the command of %s ended with status %d",
                     save->saver.path, run.status);
    add_new_kinds(invocation->warnings, &warnings);
    invocation->status = invocation->status ?: run.status;
    invocation->was_interrupted = run.was_interrupted;
    return error;
}

static bool input_is_drained_pipe(void)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
    return poll(&input, 1, 0) > 0 && input.revents == POLLHUP;
}

/* Each run must read the same input, or it does other work. */
static void rewind_input(const struct series *series, struct warnings *warnings)
{
    if (series->input_start >= 0)
        lseek(STDIN_FILENO, series->input_start, SEEK_SET);
    else if (series->had_input && input_is_drained_pipe())
        warnings_add(warnings, "input",
                     "standard input is a pipe that one run used up, so the later ones read "
                     "nothing; save it, and give it as <FILE");
}

/* A caller must not take what there is for the whole series. */
static struct error *report_interruption(uint64_t done, struct invocation *invocation)
{
    struct error *error =
        error_create("the series was stopped after %" PRIu64 " run%s", done, plural(done));
    error->kind = invocation->status ? ERROR_COMMAND : ERROR_FAILED;
    error->status = invocation->status;
    return error;
}

struct error *record_series(const struct series_options *options, const struct save_options *save,
                            struct invocation *invocation, run_recorder *record,
                            const void *context)
{
    TRY(check_series(options, save, invocation->argc));
    CLEANUP(series_deinit)
    struct series series = {.input_start = lseek(STDIN_FILENO, 0, SEEK_CUR),
                            .had_input = !input_is_drained_pipe()};
    int end = invocation->argc;
    if (options->other_folder)
        TRY(find_separator(invocation, &end));
    add_side(&series, save->saver.path, invocation, 0, end);
    if (options->other_folder)
        add_side(&series, options->other_folder, invocation, end + 1, invocation->argc);
    TRY(prepare_folders(&series));
    for (uint64_t turn = 0; turn / series.count < options->runs; turn++) {
        if (invocation->was_interrupted)
            return report_interruption(turn, invocation);
        if (turn)
            rewind_input(&series, invocation->warnings);
        const struct side *side = &series.sides[turn % series.count];
        AUTO_FREE char *path =
            xasprintf("%s/%" PRIu64 ".data", side->folder, turn / series.count + 1);
        struct save_options numbered = *save;
        numbered.saver.path = path;
        TRY(record_turn(side, &numbered, invocation, record, context));
    }
    return NULL;
}
