/* Messages for people, on stderr. Names inside them stay text. */
#pragma once

#include "base/warnings.h"

/* "stint: MESSAGE". A line break is kept where two blanks follow it, as in a list. */
PRINTF_LIKE(1, 2) void diagnostic_print(const char *format, ...);
void diagnostic_print_warnings(struct warnings *warnings);
