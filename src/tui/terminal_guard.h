/* Gives the terminal back as it was, however the process ends: by exit, a signal or a crash.
 *
 * Meanwhile the standard descriptors that led to the terminal lead elsewhere, so that a diagnostic
 * or a workload neither writes over the screen nor takes keys. The end of what they write is
 * printed afterwards. */
#pragma once

#include "base/output.h"

/* `display` stays open until terminal_guard_end. `farewell` is what undoes the screen's modes. */
void terminal_guard_begin(int display, const char *farewell);
/* After the screen has been left in good order. */
void terminal_guard_end(void);

/* Frees all but the end of the withheld output. */
void terminal_guard_trim(void);
void terminal_guard_withheld(struct output *text);
