/* Runs the recorder as a command's options ask. */
#pragma once

#include "cli/options/record_options.h"

/* Opens a recorder on the invocation's operands as the workload. `workload` may be NULL. */
MUST_CHECK struct error *capture_open(struct capture_options *options,
                                      const struct workload_options *workload,
                                      struct invocation *invocation, struct recorder **recorder);
/* Starts it. If the workload cannot be executed, this says so, sets the invocation's status, and
 * leaves `*started` false with no error. */
MUST_CHECK struct error *capture_start(struct recorder *recorder, struct invocation *invocation,
                                       bool *started);

/* All of `record`: captures to a file, fills the build-id cache, says what was written, and sets
 * the workload's status. `*started` is as above. */
MUST_CHECK struct error *capture_to_file(struct capture_options *options,
                                         const struct save_options *save,
                                         struct invocation *invocation, bool *started);
