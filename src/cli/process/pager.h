/* The pager and colour, which apply when standard output is a terminal. */
#pragma once

#include "cli/process/invocation.h"

/* From here on, standard output goes to the pager, if there is a terminal and the user wants one.
 * Call it just before the result is written: after the input has been opened and any workload has
 * ended, and not for output that is live, binary, a terminal view or sent to a file. */
void pager_start(struct invocation *invocation);
/* Closes standard output and waits for the pager, if there is one. main() calls it. */
void pager_finish(void);

/* Whether text for standard output should have colour. The pager does not change the answer. */
bool colour_wanted(const struct invocation *invocation);

enum colour_choice {
    COLOUR_CONFIGURED,
    COLOUR_ALWAYS,
    COLOUR_NEVER,
    COLOUR_AUTO,
};

/* The same for a command that has --stdio-color. */
bool colour_chosen(enum colour_choice choice, const struct invocation *invocation);
