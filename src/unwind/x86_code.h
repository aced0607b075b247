/* Unwinds x86 code that has no tables, such as musl, by reading its instructions. */
#pragma once

#include "unwind/layout.h"
#include "unwind/module.h"

/* Whether the byte at this link address can be the last of a call. */
bool x86_ends_call(const struct layout *layout, uint64_t address);
/* The same for the last of these bytes, of which X86_LONGEST_CALL are enough. */
#define X86_LONGEST_CALL 7 /* without its prefixes */
bool x86_bytes_end_call(struct bytes code, bool is_64_bit);
/* Follows the code from `address` to a return, and gives the rule that its epilogue implies. That
 * needs neither symbols nor the start of the function. False if no path could be followed. */
bool x86_read_rule(const struct layout *layout, uint64_t address, bool is_return,
                   struct rule *rule);
