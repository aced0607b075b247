/* What probes must know of Go, whose stacks move and whose goroutines change threads. */
#pragma once

#include "probe/code/binary.h"

bool golang_built(const struct elf_file *file);
/* Whether the function at a link address is Go's, and not C that was linked with it. */
bool golang_has_function_at(struct probe_binary *binary, uint64_t address);
/* The register that holds the running goroutine in that function; NULL if none does. */
const char *golang_goroutine_register(struct probe_binary *binary, uint64_t address);
/* Where a goroutine keeps the address of its stack's top. */
#define GOROUTINE_STACK_TOP 8
