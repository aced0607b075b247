/* The kernel's own account of a target's CPU time, against which a capture is checked. */
#pragma once

#include "capture/target/task_log.h"

/* So far: of the command, or of the processes that -p and -u named, with the children that they
 * have waited for and those that the log knows to be running. */
struct cpu_time target_cpu_time(const struct task_log *log);

static inline struct cpu_time cpu_time_since(struct cpu_time now, struct cpu_time earlier)
{
    return (struct cpu_time){now.user - MIN(now.user, earlier.user),
                             now.system - MIN(now.system, earlier.system)};
}
