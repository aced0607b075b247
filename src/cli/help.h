/* --help, written from the option tables. */
#pragma once

#include "cli/command.h"

/* Prints a command's help, or the list of commands for NULL, to standard output. */
MUST_CHECK struct error *help_print(const struct command *command);
