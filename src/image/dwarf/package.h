/* Split DWARF that was packed into a .dwp file. libdw reads these only from version 0.191 on, so
 * each unit is cut out and shown to it as a file of its own. One thread at a time. */
#pragma once

#include "image/dwarf/dwarf_file.h"

struct dwarf_package;

struct packaged_unit {
    struct dwarf_file file;
    Dwarf_Die entry;
    /* What its lists of ranges count from until they set a base. libdw takes that to be 0. */
    uint64_t base;
};

/* Takes `file`, which may be NULL. NULL unless it is a package. */
struct dwarf_package *dwarf_package_create(struct elf_file *file);
void dwarf_package_destroy(struct dwarf_package *package);

/* Opens the unit that `skeleton`, in the file `owner`, stands for. `unit` is zeroed, and its file
 * needs dwarf_file_deinit in any case. */
bool dwarf_package_open_unit(struct dwarf_package *package, const struct elf_file *owner,
                             Dwarf_Die *skeleton, struct packaged_unit *unit);
