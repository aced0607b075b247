#include "image/dwarf/package.h"

#include <dwarf.h>

#include "base/output.h"

/* The numbers of an index's columns, which DWARF 5 shares with the GNU format before it. */
enum column {
    COLUMN_INFO = 1,
    COLUMN_ABBREVIATIONS = 3,
    COLUMN_STRING_OFFSETS = 6,
    COLUMN_RANGE_LISTS = 8, /* in version 5 only */
};

#define STRING_OFFSETS_HEADER 8
#define LONGEST_STRING 65536

struct dwarf_package {
    struct elf_file *file;
    VECTOR(uint8_t *) unpacked;
    struct bytes info, abbreviations, string_offsets, range_lists, strings;
    /* .debug_cu_index: a hash table from ids to rows, then each row's offsets and its sizes. */
    uint32_t columns, rows, slots;
    const uint8_t *ids, *row_numbers, *column_numbers, *offsets, *sizes;
    bool has_owner;
    struct bytes addresses, ranges; /* which stay in the binary */
};

static struct bytes contents_of(struct dwarf_package *package, const struct elf_file *file,
                                const char *name)
{
    const struct elf_section *section = elf_section_named(file, name);
    struct packed_section packed;
    if (!section || !packed_section_of(file, section, &packed))
        return (struct bytes){0};
    if (packed.packing == PACKING_NONE)
        return packed.bytes;
    uint8_t *copy = xmalloc(packed.size + 1);
    vector_push(&package->unpacked, copy);
    return (struct bytes){copy, packed_section_unpack(&packed, copy) ? packed.size : 0};
}

static bool read_index(struct dwarf_package *package)
{
    struct cursor cursor =
        elf_cursor(package->file, contents_of(package, package->file, ".debug_cu_index"));
    cursor_u32(&cursor);
    package->columns = cursor_u32(&cursor);
    package->rows = cursor_u32(&cursor);
    package->slots = cursor_u32(&cursor);
    uint64_t cells = (uint64_t)package->rows * package->columns;
    package->ids = cursor_take_array(&cursor, package->slots, 8);
    package->row_numbers = cursor_take_array(&cursor, package->slots, 4);
    package->column_numbers = cursor_take_array(&cursor, package->columns, 4);
    package->offsets = cursor_take_array(&cursor, cells, 4);
    package->sizes = cursor_take_array(&cursor, cells, 4);
    return !cursor.failed;
}

struct dwarf_package *dwarf_package_create(struct elf_file *file)
{
    struct dwarf_package *package = NEW(struct dwarf_package);
    package->file = file;
    if (!file || !read_index(package)) {
        dwarf_package_destroy(package);
        return NULL;
    }
    package->info = contents_of(package, file, ".debug_info.dwo");
    package->abbreviations = contents_of(package, file, ".debug_abbrev.dwo");
    package->string_offsets = contents_of(package, file, ".debug_str_offsets.dwo");
    package->range_lists = contents_of(package, file, ".debug_rnglists.dwo");
    package->strings = contents_of(package, file, ".debug_str.dwo");
    return package;
}

void dwarf_package_destroy(struct dwarf_package *package)
{
    if (!package)
        return;
    vector_for_each (copy, &package->unpacked)
        free(*copy);
    vector_deinit(&package->unpacked);
    elf_file_destroy(package->file);
    free(package);
}

/* From 1; 0 if the id is not there. */
static uint32_t find_row(const struct dwarf_package *package, uint64_t id)
{
    bool swap = package->file->swap;
    for (uint64_t tries = 0; tries < package->slots; tries++) {
        size_t slot = (id + tries * (id >> 32 | 1)) & (package->slots - 1);
        uint32_t row = load_u32(package->row_numbers + 4 * slot, swap);
        if (!row || load_u64(package->ids + 8 * slot, swap) == id)
            return row <= package->rows ? row : 0;
    }
    return 0;
}

static struct bytes share_of(const struct dwarf_package *package, uint32_t row, enum column column,
                             struct bytes section)
{
    bool swap = package->file->swap;
    for (size_t i = 0; i < package->columns; i++) {
        size_t cell = 4 * ((size_t)(row - 1) * package->columns + i);
        if (load_u32(package->column_numbers + 4 * i, swap) == column)
            return bytes_slice(section, load_u32(package->offsets + cell, swap),
                               load_u32(package->sizes + cell, swap));
    }
    return (struct bytes){0};
}

/* All units share one table of strings, of which this copies only the unit's. */
static void copy_strings(const struct dwarf_package *package, struct bytes old_offsets,
                         size_t header_size, struct output *offsets, struct output *strings)
{
    struct cursor cursor = elf_cursor(package->file, old_offsets);
    const uint8_t *header = cursor_take(&cursor, header_size);
    output_bytes(offsets, header, header ? header_size : 0);
    while (cursor_left(&cursor) && strings->size <= package->strings.size) {
        struct cursor text = elf_cursor(package->file, package->strings);
        cursor_take(&text, cursor_u32(&cursor));
        const char *string = cursor_string(&text);
        output_u32(offsets, load_u32(&(uint32_t){(uint32_t)strings->size}, cursor.swap));
        output_bytes(strings, string, strnlen(string, LONGEST_STRING));
        output_char(strings, '\0');
    }
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name, uint64_t absent)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) ? absent : value;
}

/* The unit's part of a section of the binary, which ends where that of the next unit starts. */
static struct bytes share_of_owner(Dwarf_Die *skeleton, unsigned base_name, struct bytes section)
{
    uint64_t from = number_of(skeleton, base_name, 0), until = 0;
    Dwarf_CU *next;
    Dwarf_Die entry;
    if (!dwarf_get_units(dwarf_cu_getdwarf(skeleton->cu), skeleton->cu, &next, NULL, NULL, &entry,
                         NULL))
        until = number_of(&entry, base_name, 0);
    return bytes_slice(section, from, (until > from ? until : section.size) - from);
}

static bool assemble(struct dwarf_package *package, uint32_t row, Dwarf_Die *skeleton, bool is_gnu,
                     struct dwarf_file *file)
{
    AUTO_OUTPUT struct output offsets = OUTPUT_MEMORY, strings = OUTPUT_MEMORY;
    copy_strings(package, share_of(package, row, COLUMN_STRING_OFFSETS, package->string_offsets),
                 is_gnu ? 0 : STRING_OFFSETS_HEADER, &offsets, &strings);
    const struct dwarf_part parts[] = {
        {"debug_info", share_of(package, row, COLUMN_INFO, package->info)},
        {"debug_abbrev", share_of(package, row, COLUMN_ABBREVIATIONS, package->abbreviations)},
        {"debug_str_offsets", output_contents(&offsets)},
        {"debug_str", output_contents(&strings)},
        {"debug_addr", share_of_owner(skeleton, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base,
                                      package->addresses)},
        {is_gnu ? "debug_ranges" : "debug_rnglists",
         is_gnu ? share_of_owner(skeleton, DW_AT_GNU_ranges_base, package->ranges)
                : share_of(package, row, COLUMN_RANGE_LISTS, package->range_lists)},
    };
    return !error_discard(dwarf_file_assemble(file, package->file, parts, ARRAY_SIZE(parts)));
}

bool dwarf_package_open_unit(struct dwarf_package *package, const struct elf_file *owner,
                             Dwarf_Die *skeleton, struct packaged_unit *unit)
{
    if (!package->has_owner) {
        package->has_owner = true;
        package->addresses = contents_of(package, owner, ".debug_addr");
        package->ranges = contents_of(package, owner, ".debug_ranges");
    }
    Dwarf_Half version;
    uint64_t id;
    Dwarf_CU *first;
    if (dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, &id, NULL, NULL))
        return false;
    uint32_t row = find_row(package, id);
    if (!row || !assemble(package, row, skeleton, version < 5, &unit->file) ||
        dwarf_get_units(unit->file.dwarf, NULL, &first, NULL, NULL, &unit->entry, NULL))
        return false;
    dwarf_lowpc(skeleton, &unit->base);
    return true;
}
