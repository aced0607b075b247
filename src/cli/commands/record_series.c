#include "cli/commands/record_series.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"

#define SEPARATOR ":::"

struct side {
    const char *folder;
    int argc;
    char **argv;
};

struct series {
    struct side sides[2];
    size_t count;
    char **words; /* of both commands, each ending with NULL */
};

static void series_deinit(struct series *series)
{
    free(series->words);
}

/* The files of an earlier series would count as runs of this one. */
static struct error *put_other_runs_aside(const char *folder)
{
    CLEANUP(string_list_deinit) string_list names = {0};
    TRY(file_list_folder(folder, &names));
    vector_for_each (name, &names) {
        size_t digits = strspn(*name, "0123456789");
        if (!digits || strcmp(*name + digits, ".data") != 0 || !strcmp(*name, "1.data"))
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
    return NULL;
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

static struct error *split_commands(struct series *series, const char *other_folder)
{
    struct side *first = &series->sides[0];
    int at = 0, separators = 0;
    series->words = xcalloc((size_t)first->argc + 1, sizeof *series->words);
    for (int i = 0; i < first->argc; i++) {
        bool separates = !strcmp(first->argv[i], SEPARATOR);
        series->words[i] = separates ? NULL : first->argv[i];
        separators += separates;
        at = separates ? i : at;
    }
    if (separators != 1 || !at || at == first->argc - 1)
        return error_usage("--versus needs two commands with one " SEPARATOR " between them, as in "
                           "'./old " SEPARATOR " ./new'");
    series->sides[series->count++] = (struct side){
        .folder = other_folder, .argc = first->argc - at - 1, .argv = series->words + at + 1};
    first->argc = at;
    first->argv = series->words;
    return NULL;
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
    if (save->saver.switches || save->saver.recent_bytes)
        return error_usage("choose one of --repeat and %s",
                           save->saver.switches ? "--switch-output" : "--overwrite");
    return NULL;
}

static struct error *make_folders(const struct series *series)
{
    struct stat made[2] = {0};
    for (size_t i = 0; i < series->count; i++)
        TRY(make_folder(series->sides[i].folder, &made[i]));
    if (made[0].st_dev == made[1].st_dev && made[0].st_ino == made[1].st_ino)
        return error_usage("-o and --versus name the same folder; give each command its own");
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
    run.argv = side->argv;
    run.warnings = &warnings;
    run.status = 0;
    struct error *error = record(context, save, &run);
    add_new_kinds(invocation->warnings, &warnings);
    invocation->status = invocation->status ?: run.status;
    invocation->was_interrupted = run.was_interrupted;
    return error;
}

struct error *record_series(const struct series_options *options, const struct save_options *save,
                            struct invocation *invocation, run_recorder *record,
                            const void *context)
{
    TRY(check_series(options, save, invocation->argc));
    CLEANUP(series_deinit)
    struct series series = {
        .sides = {{.folder = save->saver.path, .argc = invocation->argc, .argv = invocation->argv}},
        .count = 1};
    if (options->other_folder)
        TRY(split_commands(&series, options->other_folder));
    TRY(make_folders(&series));
    for (uint64_t turn = 0; turn / series.count < options->runs && !invocation->was_interrupted;
         turn++) {
        const struct side *side = &series.sides[turn % series.count];
        AUTO_FREE char *path =
            xasprintf("%s/%" PRIu64 ".data", side->folder, turn / series.count + 1);
        struct save_options numbered = *save;
        numbered.saver.path = path;
        TRY(record_turn(side, &numbered, invocation, record, context));
        if (turn < series.count)
            TRY(put_other_runs_aside(side->folder));
    }
    return NULL;
}
