/* What a command is given when it runs, and what it hands back. */
#pragma once

#include "base/choice.h"
#include "base/warnings.h"
#include "cli/config/configuration.h"

struct command;

enum exit_status {
    EXIT_COMPLETE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_DAMAGED = 3,
};

struct invocation {
    int argc; /* the words that are not options */
    char **argv;
    char **command_line; /* everything as typed, ending with NULL */
    /* Printed to stderr when the command returns. Damage makes a status of 0 into 3. */
    struct warnings *warnings;
    int status;           /* set it to pass on a workload's */
    bool was_interrupted; /* a signal ended its recording */
    const struct command *command;
    /* For the keys in config_keys.c, such as call-graph.order. A key that an option row names is
     * already in the settings. */
    const struct configuration *configuration;
    enum choice paginate; /* --paginate or --no-pager */
};
