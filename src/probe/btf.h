/* The running kernel's description of its own functions and types, which needs no debug package. */
#pragma once

#include "probe/scope.h"

struct kernel_types;

/* With those of `module`, unless it is NULL. Gives NULL if the kernel has none. */
struct kernel_types *kernel_types_load(const char *module);
void kernel_types_destroy(struct kernel_types *types);
DEFINE_DESTROYP(kernel_types)

/* Fills a zeroed scope with the parameters as they are on entry, or with the result. The scope
 * borrows `types`. False if the function is not described, or described in several ways. */
bool kernel_types_scope(struct kernel_types *types, const char *function, bool at_return,
                        struct scope *scope);
