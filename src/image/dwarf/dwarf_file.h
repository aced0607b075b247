/* A libdw handle on an ELF file. Left to itself libdw inflates every debug section when it opens a
 * file; this shows it only those that names and lines need, and the lines only on demand.
 * One thread at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "image/elf/decompress.h"

struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;
    struct mapped_file unpacked; /* the ELF file that libdw sees, if it is not the original */
    struct packed_section lines;
    uint8_t *lines_place; /* where they go; NULL once they are there */
};

/* `dwarf` is zeroed, and needs dwarf_file_deinit in any case. Borrows `file`. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file);
/* To be called before libdw is asked for a line or a file name. */
void dwarf_file_need_lines(struct dwarf_file *dwarf);
void dwarf_file_deinit(struct dwarf_file *dwarf);

/* A DW_AT_ attribute of the entry, or of the one that it is an instance of; else NULL. */
static inline const char *entry_string_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}
