/* Compressed parts of ELF files. Safe across threads. */
#pragma once

#include "image/elf/elf_file.h"

/* False if the input is damaged or would give more than `limit` bytes. */
bool decompress_xz(struct bytes input, size_t limit, struct mapped_file *output);

struct packed_section {
    enum {
        PACKING_NONE,
        PACKING_ZLIB,
        PACKING_ZSTD
    } packing;
    struct bytes bytes;
    uint64_t size; /* once unpacked */
};

/* False for an unknown method or an impossible size. */
bool packed_section_of(const struct elf_file *file, const struct elf_section *section,
                       struct packed_section *packed);
/* `output` has room for packed->size bytes. */
bool packed_section_unpack(const struct packed_section *packed, uint8_t *output);
