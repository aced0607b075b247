/* The containers that cgroups stand for, and the cgroups that are gone. */
#pragma once

#include "machine/machine.h"

/* The innermost, where containers are nested; empty if there is none. The caller frees it. */
char *container_of_cgroup(const char *path);
/* For a live capture: now and then forgets the cgroups that have been removed. `kept` starts at 0,
 * and is how many the last sweep left. No worker may be running. */
void cgroups_sweep(cgroup_table *cgroups, size_t *kept);
