/* Runs the instructions of a call-frame entry. */
#pragma once

#include "image/elf/cfi_entry.h"
#include "unwind/row.h"

bool cfi_run_program(const struct cfi_section *section, const struct cfi_entry *entry,
                     uint64_t address, struct cfi_row *row);
