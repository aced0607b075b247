/* What the kernel lets this process do, which its user id alone does not tell. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* In the user namespace that this process is in. */
bool capability_is_effective(int capability);
/* Whether it is effective, and in the first user namespace, as perf events, BPF and locked memory
 * require. */
bool capability_is_global(int capability);
/* CAP_PERFMON, or CAP_SYS_ADMIN which includes it. */
bool may_monitor_performance(void);

bool in_own_user_namespace(void);
