/* Gives the DWARF of a kernel module the addresses at which elf_file lays out its code. */
#pragma once

#include "image/elf/elf_file.h"

/* `contents` is an unpacked copy of the section. False for a kind of relocation that is unknown. */
bool elf_relocate(const struct elf_file *file, const struct elf_section *section, uint8_t *contents,
                  size_t size);
