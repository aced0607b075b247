/* Copies of an ELF file that leave out what a profile has no use for. Each returns 0 or an errno.
 */
#pragma once

#include <stdatomic.h>

#include "image/elf/elf_file.h"

/* Writes a debug file with all that gives names: symbols, PLT stubs, function ranges and DWARF. It
 * has the original's program headers, and lacks nearly all code and data. */
int elf_copy_symbols(const struct elf_file *file, int fd);

/* Writes the file at `place` in `fd`, which ends there. Large tables of data, and anything large
 * that no header describes, become holes. Gives ECANCELED soon after `*stop` is set; that may be
 * NULL. */
int elf_copy_sparsely(const struct elf_file *file, int fd, uint64_t place, const atomic_bool *stop);
