/* Probes that last for one run. They are in the group stint_PID, so that the next run can remove
 * those of one that was killed. One thread at a time. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct temporary_probes;

/* Makes "uprobe:PATH:SYMBOL", "uretprobe:PATH:SYMBOL", "kprobe:SYMBOL" or "kretprobe:SYMBOL", and
 * gives its "system:name" for the caller to free. Creates *probes if it is NULL. Every copy of the
 * function gets a probe under that one event; inlined bodies get none, so that entries and returns
 * pair up. A return probe has the result in the field `ret`: with the function's own type where
 * debug information or BTF gives it, else as the whole register. */
MUST_CHECK struct error *temporary_probes_add(struct temporary_probes **probes, const char *probe,
                                              char **tracepoint);
/* Removes the probes; close their events first. Accepts NULL. */
void temporary_probes_destroy(struct temporary_probes *probes);
DEFINE_DESTROYP(temporary_probes)

/* Turns [PATH:]SYMBOL into the two probes above that time it, for the caller to free. Without a
 * PATH the function is sought in the program and libraries of `command` (unless NULL) or of `pid`
 * (unless 0), and then in the kernel. The PATH "kernel" means only there. */
MUST_CHECK struct error *function_probes_choose(const char *function, const char *command,
                                                pid_t pid, char **entry_probe, char **return_probe);
