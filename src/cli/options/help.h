/* --help, written from the option tables. */
#pragma once

#include "base/output.h"
#include "cli/options/command.h"

/* Prints a command's help to standard output; for the global options, with the commands. */
MUST_CHECK struct error *help_print(const struct command *command, struct invocation *invocation);
/* Prints the first words of the commands, on one line. */
MUST_CHECK struct error *help_print_names(void);
/* Describes the configuration keys. */
void help_write_keys(struct output *output);

/* How help names an option, with the other spellings in the rows below it: "-i, --input FILE".
 * The caller frees these two. */
char *help_option_label(const struct option *option);
/* "KEY = VALUE", for a row with a configuration key. */
char *help_key_label(const struct option *option);
