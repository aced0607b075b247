#include <signal.h>
#include <stdio.h>

#include "base/file.h"
#include "cli/options/config_keys.h"
#include "cli/options/global_options.h"
#include "cli/options/help.h"
#include "cli/process/diagnostic.h"
#include "cli/process/pager.h"

static void report_exhaustion(size_t wanted)
{
    char message[160];
    int length = snprintf(message, sizeof message,
                          "stint: out of memory (%zu more bytes were needed); raise 'ulimit -v', "
                          "or narrow the input with --time or --pid\n",
                          wanted);
    write_fully(STDERR_FILENO, message, (size_t)length);
    exit(EXIT_FAILED);
}

/* A mapped file that is cut short, or whose disk fails, gives SIGBUS. */
static void report_shrunken_file(UNUSED int number)
{
    static const char message[] =
        "stint: a recording, binary or symbol file was overwritten while it was being read, or "
        "its disk failed; run the command again\n";
    write_fully(STDERR_FILENO, message, sizeof message - 1);
    _exit(EXIT_FAILED);
}

/* Some values, such as sort keys, prove wrong only when the command uses them. */
static struct error *name_configured_cause(struct error *error, const struct invocation *invocation)
{
    if (!error || error->kind != ERROR_USAGE)
        return error;
    FOR_EACH_OPTION (invocation->command, group, option) {
        const struct config_entry *entry =
            option->config ? configuration_find(invocation->configuration, option->config) : NULL;
        const char *quote = strchr(error->message, '\'');
        if (!entry || !quote)
            continue;
        AUTO_FREE char *word = xstrndup(quote + 1, strcspn(quote + 1, "'"));
        if (*word && strcasestr(entry->value, word))
            return error_wrap(error, "%s:%u sets %s", entry->path, entry->line, entry->key);
    }
    return error;
}

static struct error *run_command(const struct command *command, struct invocation *invocation)
{
    invocation->command = command;
    void *settings = command_settings_create(command);
    bool wants_help = false;
    struct error *error = options_parse(command, invocation->configuration, settings,
                                        &invocation->argc, invocation->argv, &wants_help);
    if (!error && wants_help)
        error = help_print(command, invocation);
    else if (!error)
        error = name_configured_cause(command->run(settings, invocation), invocation);
    command_settings_destroy(command, settings);
    return error;
}

/* The library, like perf's helper scripts, finds the cache through the environment. */
static void export_buildid_dir(const char *typed, const struct configuration *configuration)
{
    const char *folder = typed ? typed : configuration_string(configuration, "buildid.dir", "");
    if (*folder)
        setenv("PERF_BUILDID_DIR", folder, typed != NULL);
}

static struct error *dispatch(struct invocation *invocation, struct configuration *configuration)
{
    struct global_options global = {0};
    bool wants_help = false;
    TRY(options_parse(&global_options_command, NULL, &global, &invocation->argc, invocation->argv,
                      &wants_help));
    configuration_load(configuration, config_key_accept, invocation->warnings);
    export_buildid_dir(global.buildid_dir, configuration);
    invocation->paginate = global.paginate;
    if (global.list_commands)
        return help_print_names();

    const struct command *command = global.version ? &version_command : &help_command;
    int words = 0;
    if (!wants_help && !global.version && invocation->argc)
        TRY(command_find(invocation->argc, invocation->argv, &command, &words));
    else if (!wants_help && !global.version)
        invocation->status = EXIT_USAGE;
    invocation->argc -= words;
    invocation->argv += words;
    configuration->command = command->name;
    return run_command(command, invocation);
}

int main(int argc, char **argv)
{
    memory_on_exhaustion(report_exhaustion);
    sigaction(SIGBUS, &(struct sigaction){.sa_handler = report_shrunken_file}, NULL);
    memory_tune();
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    AUTO_FREE char **words = xmemdup(argv, ((size_t)argc + 1) * sizeof *argv);
    CLEANUP(configuration_deinit) struct configuration configuration = {0};
    struct invocation invocation = {
        .argc = argc - 1,
        .argv = words + 1,
        .command_line = argv,
        .warnings = &warnings,
        .configuration = &configuration,
    };

    CLEANUP(error_destroyp) struct error *error = dispatch(&invocation, &configuration);
    /* First, so that the pager does not hide what the result lacks. */
    pager_finish();
    diagnostic_print_warnings(&warnings);
    if (error) {
        diagnostic_print("%s", error->message);
        if (error->kind == ERROR_COMMAND)
            return error->status;
        return error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    }
    return !invocation.status && warnings.damaged ? EXIT_DAMAGED : invocation.status;
}
