/* The entries of .eh_frame and .debug_frame, and the index in .eh_frame_hdr. They say where each
 * function lies, and hold the instructions that unwind/ runs. Nothing here allocates. */
#pragma once

#include "image/elf/elf_file.h"

#define CFI_INDEX_ROW_SIZE 8

struct cfi_section {
    struct region region;
    unsigned word_size;
    bool is_debug_frame, swap;
};

/* A function's entry (FDE), together with the common entry (CIE) that it refers to. */
struct cfi_entry {
    uint64_t start, size;
    uint64_t code_alignment, data_alignment, return_column;
    uint8_t pointer_encoding;
    bool has_augmentation_data, is_signal_frame;
    struct cursor common_program, program;
};

/* A place is an offset in the section. False for a common entry, or a damaged one. */
bool cfi_entry_read(const struct cfi_section *section, uint64_t place, struct cfi_entry *entry);
/* Where the next entry of either kind would be. False if there is none at `place`. */
bool cfi_entry_skip(const struct cfi_section *section, uint64_t place, uint64_t *next);
/* An address in a DW_EH_PE encoding. `cursor` is inside `section`. */
uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding,
                          const struct cfi_section *section);

/* The linker's index, sorted by the start of each function. */
struct cfi_index {
    uint64_t section_address; /* of .eh_frame */
    uint64_t base;
    const uint8_t *rows;
    size_t count; /* 0 if the header has no index that can be searched */
    bool swap;
};

struct cfi_index_entry {
    uint64_t start, place;
};

typedef VECTOR(struct cfi_index_entry) cfi_entry_list;

/* Makes the index that a section lacks. */
void cfi_entries_list(const struct cfi_section *section, cfi_entry_list *entries);

/* `header` is .eh_frame_hdr. False if it does not even say where .eh_frame is. */
bool cfi_index_read(const struct cfi_section *header, struct cfi_index *index);

static inline struct cfi_index_entry cfi_index_at(const struct cfi_index *index, size_t position)
{
    const uint8_t *pair = index->rows + position * CFI_INDEX_ROW_SIZE;
    uint64_t start = index->base + (uint64_t)(int32_t)load_u32(pair, index->swap);
    uint64_t entry = index->base + (uint64_t)(int32_t)load_u32(pair + 4, index->swap);
    return (struct cfi_index_entry){start, entry - index->section_address};
}
