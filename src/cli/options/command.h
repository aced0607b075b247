/* A command is one of these in a file of its own, and one line in commands.def. */
#pragma once

#include "cli/options/options.h"
#include "cli/process/invocation.h"

enum operands {
    OPERANDS_NONE,
    OPERANDS_MIXED,      /* may stand between options */
    OPERANDS_WORKLOAD,   /* the first one ends the options */
    OPERANDS_SUBCOMMAND, /* the same; a subcommand's options may also stand before its name */
};

struct example {
    const char *command;
    const char *purpose;
};

struct command {
    const char *name;    /* may be two words, such as "trace record" */
    const char *summary; /* one line, without a full stop */
    const char *usage;   /* what follows the name; one line for each form */
    const char *description;
    const struct example *examples;       /* each of these three ends with a zeroed row */
    const struct option_group *groups;    /* may be NULL */
    const struct refused_option *refused; /* may be NULL */
    /* A command all of whose flags perf takes here too. Those that we lack here are refused. */
    const struct command *narrows;
    enum operands operands;
    size_t settings_size;
    const void *defaults; /* copied into the settings; NULL for zeroes */
    struct error *(*run)(void *settings, struct invocation *invocation);
    void (*release)(void *settings); /* frees what callbacks stored; may be NULL */
};

#define FOR_EACH_OPTION(command, group, row)                                                       \
    for (const struct option_group *group = (command)->groups; group && group->options; group++)   \
        for (const struct option *row = group->options; row->kind; row++)

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands/commands.def"
#undef COMMAND

/* Ends with NULL. */
extern const struct command *const commands[];

typedef VECTOR(const struct command *) command_list;

/* Sorted by name. The caller frees the vector. */
command_list commands_sorted(void);

/* A command's default settings. */
void *command_settings_create(const struct command *command);
void command_settings_destroy(const struct command *command, void *settings);

/* The command that the first one or two words name, and how many words that took. */
MUST_CHECK struct error *command_find(int argc, char **argv, const struct command **command,
                                      int *words);
/* The `run` of a command that only holds subcommands. */
MUST_CHECK struct error *command_ask_for_subcommand(void *settings, struct invocation *invocation);
