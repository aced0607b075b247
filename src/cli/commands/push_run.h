/* The capture of `push`. */
#pragma once

#include "cli/options/record_options.h"
#include "export/push/pusher.h"

/* Whether it is the same when it is opened anew. Tasks are not, as they bring children. */
bool target_is_renewable(const struct target_options *target, const struct invocation *invocation);

/* Samples until the end, and posts the profiles. A renewable target gets a new capture after each
 * `renewal` nanoseconds, or each hour if that is 0. Warnings are printed as they come. */
MUST_CHECK struct error *push_capture(struct capture_options *options, struct image_options images,
                                      uint64_t renewal, struct pusher *pusher,
                                      struct invocation *invocation);
