/* The options that stand before the command. */
#pragma once

#include "cli/options/command.h"

struct global_options {
    enum choice paginate;
    const char *buildid_dir;
    bool version, list_commands;
};

/* stint itself as a command without a name, whose workload is the real command. */
extern const struct command global_options_command;
