/* Where this machine has tracefs. The paths live as long as the process. */
#pragma once

#include "base/error.h"

/* TRACEFS_PATH if it is set, else the usual place that has it, else where it belongs. */
const char *tracefs_find(void);
/* The same, mounting it if need be. The error says what an ordinary user lacks. */
MUST_CHECK struct error *tracefs_root(const char **path);
