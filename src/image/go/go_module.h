/* Finds the tables of a Go program through its runtime's module record. Stripping leaves that
 * record, while some ways of linking leave the tables no section of their own. */
#pragma once

#include "image/elf/elf_file.h"

#define GO_MAGIC_1_18 0xfffffff0
#define GO_MAGIC_1_20 0xfffffff1
#define GO_LATE_FIELDS 12

/* Link addresses. */
struct go_module {
    uint64_t table, text;
    /* One of these is the base of the functions' data; which one depends on Go's version. */
    uint64_t late_fields[GO_LATE_FIELDS];
};

/* False unless Go 1.18 or later built it. Accepts NULL. */
bool go_module_find(const struct elf_file *file, struct go_module *module);
