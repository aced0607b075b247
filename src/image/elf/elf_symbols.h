/* The symbols of an ELF file, at their link addresses. Names stay in the file's bytes. */
#pragma once

#include "image/elf/elf_file.h"
#include "image/symbol_table.h"

struct elf_symbol {
    uint32_t name;
    uint8_t information, visibility;
    uint16_t section;
    uint64_t value, size;
};

/* False past the end of the table. */
bool elf_symbol_at(const struct elf_file *file, const struct elf_section *table, uint64_t index,
                   struct elf_symbol *symbol);

/* What the file exports under a name, by its hash table. False if it has no such symbol. */
bool elf_find_export(const struct elf_file *file, const char *name, struct elf_symbol *symbol);

/* Adds the functions, variables and labels of the SHT_SYMTAB or SHT_DYNSYM, if `file` has one. */
void elf_add_symbols(const struct elf_file *file, uint32_t type, struct symbol_table *table);
/* Adds name@plt for each stub. Stubs that call an indirect function take its name from `table`. */
void elf_add_plt_symbols(const struct elf_file *file, struct symbol_table *table);
