/* A libdw handle on an ELF file. Left to itself libdw inflates every debug section when it opens a
 * file; this shows it only those that the caller needs. One thread at a time. */
#pragma once

#include <elfutils/libdw.h>

#include "image/elf/decompress.h"

enum dwarf_use {
    DWARF_FOR_FRAMES,    /* names, and lines after dwarf_file_need_lines */
    DWARF_FOR_VARIABLES, /* names, lines, types and the places of variables */
};

struct dwarf_file {
    Dwarf *dwarf;
    Elf *elf;
    struct mapped_file unpacked; /* the ELF file that libdw sees, if it is not the original */
    struct packed_section lines;
    uint8_t *lines_place; /* where they go; NULL once they are there */
    struct elf_file *shared_file;
    struct dwarf_file *shared;
};

/* `dwarf` is zeroed, and needs dwarf_file_deinit in any case. Borrows `file`. Takes `shared`, the
 * file that dwz moved part of the DWARF to, which may be NULL. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *dwarf, const struct elf_file *file,
                                         struct elf_file *shared, enum dwarf_use use);
/* A section, named without its dot. */
struct dwarf_part {
    const char *name;
    struct bytes bytes;
};

/* The same for a file that is made of copies of `parts`, in the byte order of `like`. */
MUST_CHECK struct error *dwarf_file_assemble(struct dwarf_file *dwarf, const struct elf_file *like,
                                             const struct dwarf_part *parts, size_t count);
/* To be called before libdw is asked for a line or a file name. */
void dwarf_file_need_lines(struct dwarf_file *dwarf);
void dwarf_file_deinit(struct dwarf_file *dwarf);

/* A DW_AT_ attribute of the entry, or of the one that it is an instance of; else NULL. */
static inline const char *entry_string_attribute(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}
