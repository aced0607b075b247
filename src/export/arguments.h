/* Keeps the arguments of traced programs, which may be secrets, out of exports. */
#pragma once

#include "perfdata/info.h"

/* Ends the command line at the workload's name, and empties the tracepoint fields that hold
 * arguments or an environment. Call it before any sample is read. */
void arguments_hide(struct recording_info *info);
