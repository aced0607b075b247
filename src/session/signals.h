/* Takes every signal that would kill stint, and sees that a command gets each of them once, as it
 * would if it had been started in stint's place. One thread at a time. */
#pragma once

#include <signal.h>

#include "base/vector.h"
#include "session/witness.h"

struct held_signal {
    int number;
    uint64_t arrived;
};

/* A zeroed one has taken nothing. */
struct signals {
    int fd;     /* readable when signals_take has news */
    int ending; /* the latest signal that asks a program to end, such as SIGINT; or 0 */
    /* A second Ctrl-C within a second, or one that the command was started to ignore. */
    bool impatient;
    bool switch_requested; /* SIGUSR2 came; the caller clears it */

    bool active, keeps_usr2;
    sigset_t previous_mask;
    struct witness witness;
    VECTOR(struct held_signal) held; /* until it is known whether the whole group got them */
    uint64_t last_interrupt;
    uint64_t sent_to_group[NSIG]; /* when each last proved to have been */
};

/* Call it before there is any thread that does not block signals. With `keeps_usr2`, that signal
 * is stint's own. From here on a closed pipe or a file limit is an error, and not a signal. */
MUST_CHECK struct error *signals_init(struct signals *signals, bool keeps_usr2);
/* Before a command runs. */
MUST_CHECK struct error *signals_expect_command(struct signals *signals);
/* Reads what has come, and passes on to `command`, unless that is 0, what is due. Gives the moment
 * by which to call it again, or UINT64_MAX. */
uint64_t signals_take(struct signals *signals, pid_t command);
void signals_deinit(struct signals *signals);
