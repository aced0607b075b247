#include <malloc.h>
#include <stdio.h>

#include "base/file.h"
#include "cli/diagnostic.h"
#include "cli/help.h"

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

/* Fewer system calls and page faults while tables grow; and glibc reserves 64 MB of address space
 * for each arena, which counts against 'ulimit -v'. */
static void tune_allocator(void)
{
    mallopt(M_ARENA_MAX, 8);
    mallopt(M_TOP_PAD, 4 << 20);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

static struct error *run_command(const struct command *command, struct invocation *invocation)
{
    AUTO_FREE void *settings = command->defaults
                                   ? xmemdup(command->defaults, command->settings_size)
                                   : xcalloc(1, command->settings_size);
    bool wants_help = false;
    struct error *error =
        options_parse(command, settings, &invocation->argc, invocation->argv, &wants_help);
    if (!error)
        error = wants_help ? help_print(command) : command->run(settings, invocation);
    if (command->release)
        command->release(settings);
    options_release(command, settings);
    return error;
}

static struct error *dispatch(int argc, char **argv, struct invocation *invocation)
{
    const struct command *command = NULL;
    int words = 1;
    if (!argc) {
        invocation->status = EXIT_USAGE;
        return help_print(NULL);
    }
    if (!strcmp(argv[0], "--help") || !strcmp(argv[0], "-h"))
        command = &help_command;
    else if (!strcmp(argv[0], "--version") || !strcmp(argv[0], "-v"))
        command = &version_command;
    else
        TRY(command_find(argc, argv, &command, &words));
    invocation->argc = argc - words;
    invocation->argv = argv + words;
    return run_command(command, invocation);
}

int main(int argc, char **argv)
{
    memory_on_exhaustion(report_exhaustion);
    tune_allocator();
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    AUTO_FREE char **words = xmemdup(argv, ((size_t)argc + 1) * sizeof *argv);
    struct invocation invocation = {.command_line = argv, .warnings = &warnings};

    CLEANUP(error_destroyp) struct error *error = dispatch(argc - 1, words + 1, &invocation);
    diagnostic_print_warnings(&warnings);
    if (error) {
        diagnostic_print("%s", error->message);
        return error->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    }
    return !invocation.status && warnings.damaged ? EXIT_DAMAGED : invocation.status;
}
