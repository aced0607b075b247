/* Runs the recorder as a command's options ask. */
#pragma once

#include "cli/options/record_options.h"
#include "session/capture.h"

/* A capture with a session of its own. A zeroed one is empty. */
struct capture_run {
    struct session *session;
    struct capture capture;
};

/* For a command that reads a capture as it happens, and never saves it: opens the events, on the
 * invocation's operands as the command, and a live recording of them. Nothing runs yet. */
MUST_CHECK struct error *capture_run_open(struct capture_run *run, struct capture_options *options,
                                          struct session_options session,
                                          const struct image_options *images,
                                          struct invocation *invocation);
struct profile_loader;
/* Runs an open capture to its end, into a loader that uses its catalog. */
MUST_CHECK struct error *capture_run_load(struct capture_run *run, struct profile_loader *loader);
void capture_run_deinit(struct capture_run *run);

/* A line for each event, with its attributes. */
MUST_CHECK struct error *capture_print_events(struct output *output, const event_spec_list *specs);

/* All of `record`: captures to a file, fills the build-id cache, says what was written, and sets
 * the command's status. */
MUST_CHECK struct error *capture_to_file(struct capture_options *options,
                                         const struct save_options *save,
                                         struct invocation *invocation);
