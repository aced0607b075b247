/* Where an ELF file keeps what unwinding needs. Files of either class, in this machine's byte
 * order. Every thread can use the result at once. */
#pragma once

#include "image/elf/decompress.h"

enum layout_section {
    LAYOUT_EH_FRAME,
    LAYOUT_EH_FRAME_HDR,
    LAYOUT_PLT, /* the rest are stubs too */
    LAYOUT_PLT_SEC,
    LAYOUT_PLT_GOT,
    LAYOUT_IPLT,
    LAYOUT_SECTION_COUNT,
};

struct layout {
    struct bytes file;
    unsigned machine; /* EM_NONE if the file cannot be read */
    unsigned word_size;
    bool lacks_code;
    uint64_t entry; /* 0 unless a process can start in this file */
    VECTOR(struct region) segments;
    struct region sections[LAYOUT_SECTION_COUNT];
    struct packed_section debug_frame;
    uint8_t *inflated;
};

/* Takes what it can from a damaged file. `file` outlives the layout. */
void layout_init(struct layout *layout, struct bytes file);
void layout_deinit(struct layout *layout);

/* The link address of a file offset; false if it is not loaded. */
bool layout_address(const struct layout *layout, uint64_t offset, uint64_t *address);
/* From a link address to the end of its segment. */
struct region layout_region_from(const struct layout *layout, uint64_t address);
/* .debug_frame, inflated if need be (up to 256 MB). Call it once. */
struct region layout_debug_frame(struct layout *layout);
