/* What cfi.c, which finds entries, shares with cfi_program.c, which runs them. */
#pragma once

#include "unwind/cfi.h"

/* A function's entry (FDE), together with the common entry (CIE) that it refers to. */
struct cfi_entry {
    uint64_t start, size;
    uint64_t code_alignment, data_alignment, return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data, is_signal_frame;
    struct cursor common_program, program;
};

/* An address in a DW_EH_PE encoding. `cursor` is inside `section`. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, struct region section,
                          unsigned word_size);

bool cfi_run_program(const struct cfi_table *table, const struct cfi_entry *entry, uint64_t address,
                     struct cfi_row *row);
