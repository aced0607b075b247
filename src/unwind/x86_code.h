/* Unwinds x86 code that has no tables, such as musl, by reading its instructions. */
#pragma once

#include "unwind/layout.h"
#include "unwind/module.h"

/* Whether the byte at this link address can be the last of a call. */
bool x86_ends_call(const struct layout *layout, uint64_t address);
/* Follows the code from `address` to a return, and gives the rule that its epilogue implies. That
 * needs neither symbols nor the start of the function. False if no path could be followed. */
bool x86_read_rule(const struct layout *layout, uint64_t address, bool is_return,
                   struct rule *rule);
