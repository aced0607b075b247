/* Notices when the CPUs of a target change. Events are opened on those that are online at the
 * start, and those of a whole CPU end for good when it goes offline. A zeroed one watches nothing.
 */
#pragma once

#include "base/warnings.h"
#include "capture/target/target.h"

struct cpu_watch {
    const struct target *target; /* borrowed */
    VECTOR(uint64_t) lives;      /* for each of the target's CPUs: changes when it goes offline */
    uint64_t due;
};

void cpu_watch_init(struct cpu_watch *watch, const struct target *target);
/* Warns of CPUs that have come online. Cheap enough to call at every wake-up. */
void cpu_watch_look(struct cpu_watch *watch, struct warnings *warnings);
/* The last look, which also warns of those that went offline, even if they are back. */
void cpu_watch_finish(struct cpu_watch *watch, struct warnings *warnings);
void cpu_watch_deinit(struct cpu_watch *watch);
