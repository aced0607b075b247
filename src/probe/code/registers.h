/* Registers, by the names that the kernel's probes know. All that depends on the architecture. */
#pragma once

#include "base/common.h"

/* `machine` is ELF's. Both give NULL for a register that a probe cannot read. */
const char *probe_register_of_dwarf(unsigned machine, uint64_t number);
/* From the assembler's name for it or for its low part, such as %r8d or w3. */
const char *probe_register_of_assembler(unsigned machine, const char *name);
/* Where a function leaves a result that is an integer or a pointer. */
const char *probe_register_of_result(unsigned machine);
