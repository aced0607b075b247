/* Keeps uprobes in the processes that inherit their events.
 *
 * The kernel takes a probe out of a process unless some event on it was made for that process. But
 * to switch quickly between a parent and its child, it swaps their events. When the child then
 * exits, it takes the parent's with it, and the parent's probes fall silent. */
#pragma once

#include "base/warnings.h"
#include "capture/target/target.h"
#include "spec/event_spec.h"

/* Adds descriptors that prevent this while they are open, or else warns. They count nothing. */
void probe_anchors_open(const event_spec_list *specs, const struct target *target, int_list *fds,
                        struct warnings *warnings);
