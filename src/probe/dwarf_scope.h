/* The variables at an address, from DWARF. */
#pragma once

#include "probe/code/binary.h"
#include "probe/code/source.h"
#include "probe/scope.h"

struct scope_request {
    struct probe_binary *binary;
    struct instance *instance;
    uint64_t address;
    bool in_kernel;
    bool at_return; /* only the result and the globals are then to be had */
};

/* Fills a zeroed scope, which borrows from the binary. */
void dwarf_scope_fill(const struct scope_request *request, struct scope *scope);
