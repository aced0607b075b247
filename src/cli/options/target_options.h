/* The option rows that every capturing command shares. */
#pragma once

#include "capture/target/target.h"
#include "cli/options/options.h"
#include "cli/process/invocation.h"
#include "session/session.h"
#include "spec/event_spec.h"

/* -a, -C, -p, -t, -u and -G, over a struct target_options. -i is left to each command, because
 * some use that letter for their input. */
extern const struct option target_option_rows[];

/* -D and --control, over a struct control_options. */
extern const struct option control_option_rows[];

/* What -e and --filter fill. The command's `release` calls event_options_deinit. */
struct event_options {
    event_spec_list specs;
    size_t latest; /* the first event of the last -e */
};

extern const struct option event_option_rows[];
void event_options_deinit(struct event_options *events);

/* The session of a command whose operands are the program to run. If it has a terminal view, set
 * `notify_context` to the feed of that. */
struct session_options session_options_for(struct invocation *invocation,
                                           const struct target_options *target,
                                           bool stdout_is_taken);
