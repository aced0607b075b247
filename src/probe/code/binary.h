/* A program, library or vmlinux that is to be probed, with its debug file. One thread at a time. */
#pragma once

#include "image/dwarf/dwarf_file.h"
#include "probe/code/functions.h"
#include "unwind/cfi.h"

struct probe_binary {
    char *path; /* absolute */
    struct elf_file *file;

    struct image_store *store;
    struct warnings warnings;
    struct image *image;

    bool dwarf_sought;
    struct dwarf_file dwarf;

    bool frames_sought;
    struct layout layout, debug_layout;
    struct cfi_table eh_frame, debug_frame;
};

MUST_CHECK struct error *probe_binary_open(const char *path, struct probe_binary **binary);
void probe_binary_destroy(struct probe_binary *binary);
DEFINE_DESTROYP(probe_binary)

/* As probe_functions_add_elf, from the file and its debug file. */
void probe_binary_functions(struct probe_binary *binary, const char *pattern,
                            struct probe_functions *functions);
/* The offset in the file of a link address; false if the file does not hold it. */
bool probe_binary_offset(const struct probe_binary *binary, uint64_t address, uint64_t *offset);
/* The function that holds a link address, by its symbol or else its unwind table. The start and the
 * end are link addresses too, and the name is as in the file. */
bool probe_binary_symbol_at(struct probe_binary *binary, uint64_t address, struct symbol *symbol);
/* NULL without debug information. */
Dwarf *probe_binary_dwarf(struct probe_binary *binary);
/* The canonical frame address at `address`, as a DWARF register and an offset. */
bool probe_binary_frame_address(struct probe_binary *binary, uint64_t address, unsigned *base,
                                int64_t *offset);
