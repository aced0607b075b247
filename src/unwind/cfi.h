/* Call-frame information: .eh_frame and .debug_frame. A table does not change once it is made and a
 * look-up allocates nothing, so threads share it without a lock.
 *
 * elfutils is the oracle in the tests but is not used here: it sizes a row by the highest register
 * that the input names, so 7 bytes of CFI cost version 0.188 a second and 385 MB for each look-up.
 *
 * Limits: 256 KB of instructions for a function, 16 remembered states, offsets of 32 bits and
 * sections of 2 GB. Beyond them there is no row. */
#pragma once

#include "image/elf/cfi_entry.h"
#include "unwind/layout.h"
#include "unwind/row.h"

/* A zeroed table is empty. */
struct cfi_table {
    struct cfi_section section;
    /* The linker's sorted index, or else our own. */
    struct cfi_index linker_index;
    cfi_entry_list index;
};

/* The layout outlives the table. */
void cfi_table_init_eh_frame(struct cfi_table *table, const struct layout *layout);
void cfi_table_init_debug_frame(struct cfi_table *table, struct layout *layout);
void cfi_table_deinit(struct cfi_table *table);

bool cfi_table_has_function_at(const struct cfi_table *table, uint64_t address);
/* For an .eh_frame of one piece of generated code, by an offset from its start. Runtimes disagree
 * on where such a table lies, so the address in it is not used. */
bool cfi_find_generated_row(struct bytes eh_frame, unsigned word_size, uint64_t offset,
                            struct cfi_row *row);
/* The row for a link address; false if there is none or its entry is damaged. */
bool cfi_table_find_row(const struct cfi_table *table, uint64_t address, struct cfi_row *row);
