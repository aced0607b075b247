/* An ELF file of either class and byte order, with its headers checked and made native. It never
 * changes once made, so unlike a libelf handle it is safe across threads. */
#pragma once

#include <elf.h>

#include "base/arch.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "image/image.h"
#include "image/mapped_file.h"

/* Bytes of the file, with their link address. Empty if the file lacks them. */
struct region {
    struct bytes bytes;
    uint64_t address;
};

static inline bool region_holds(struct region region, uint64_t address)
{
    return address - region.address < region.bytes.size;
}

/* In the padding of e_ident, for `lacks_code`. */
#define LACKS_CODE_MARK "nocode"

struct elf_section {
    const char *name;
    uint32_t type, link, info;
    uint64_t flags, address, size, alignment, entry_size;
    struct bytes bytes; /* empty if they are not in the file */
};

struct elf_segment {
    uint32_t type, flags;
    uint64_t offset, address, file_size, memory_size, alignment;
};

struct elf_file {
    struct mapped_file contents;
    bool wide; /* 64 bits */
    bool swap;
    uint16_t type, machine;
    uint64_t entry;
    VECTOR(struct elf_section) sections;
    VECTOR(struct elf_segment) segments;
    struct bytes header_tables[2]; /* of the segments and the sections */
    struct build_id build_id;
    struct bytes whole_id; /* of which `build_id` has as much as fits in a recording */
    bool lacks_code;       /* it was read from a process's memory, and its code is zeroes */
    bool stands_in;        /* for a lost binary, so its segments do not describe its own contents */
};

/* Takes `contents` in any case. NULL unless they are ELF. */
struct elf_file *elf_file_create(struct mapped_file contents);
struct elf_file *elf_file_open_fd(int fd);
struct elf_file *elf_file_open(const char *path);
void elf_file_destroy(struct elf_file *file);
DEFINE_DESTROYP(elf_file)

/* The first such section that has bytes, else NULL. These accept a NULL file. */
const struct elf_section *elf_section_named(const struct elf_file *file, const char *name);
const struct elf_section *elf_section_of_type(const struct elf_file *file, uint32_t type);
bool elf_has_dwarf(const struct elf_file *file);
/* ARCH_UNKNOWN for one whose code stint cannot read. */
enum arch elf_arch(const struct elf_file *file);

/* The string table that a section links to, cut after its last terminator. */
struct bytes elf_linked_strings(const struct elf_file *file, const struct elf_section *section);
/* The first of this type, else NULL. */
const struct elf_segment *elf_segment_of_type(const struct elf_file *file, uint32_t type);
/* The segment that loads this file offset, else NULL. */
const struct elf_segment *elf_segment_at_offset(const struct elf_file *file, uint64_t offset);
/* From a link address to the end of its segment; in a stand-in, of its section. */
struct bytes elf_bytes_at_address(const struct elf_file *file, uint64_t address);
/* The value of a tag in the dynamic segment, or 0. */
uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag);
/* The link addresses of the dynamic symbols, by that segment alone. */
struct interval elf_dynamic_symbols(const struct elf_file *file);
/* Lets a debug file stand in for a lost binary: works out where the binary had each segment. */
void elf_make_stand_in(struct elf_file *file);

/* Empty if there is none. */
struct bytes build_id_in_notes(struct bytes notes, bool swap);
struct build_id build_id_shorten(struct bytes whole);

/* Names the file that dwz moved the shared part of some DWARF to. */
struct shared_link {
    const char *path; /* NULL if there is no link */
    struct bytes id;
};

/* From .gnu_debugaltlink, or from DWARF 5's .debug_sup. Accepts NULL. */
struct shared_link elf_shared_link(const struct elf_file *file);

static inline struct cursor elf_cursor(const struct elf_file *file, struct bytes bytes)
{
    return cursor_make(bytes.data, bytes.size, file->swap);
}

/* An address, offset or size, whose width depends on the class. */
static inline uint64_t elf_word(const struct elf_file *file, struct cursor *cursor)
{
    return file->wide ? cursor_u64(cursor) : cursor_u32(cursor);
}
