#include "image/elf/elf_file.h"

#include <endian.h>

#include "base/file.h"
#include "base/parse.h"

#define MOST_SEGMENTS 1024
#define MOST_NOTE_BYTES 65536

struct header_table {
    uint64_t offset, count, entry_size;
};

static struct cursor table_entry(const struct elf_file *file, struct header_table table,
                                 uint64_t index)
{
    struct cursor cursor = elf_cursor(file, file->contents.bytes);
    cursor_take(&cursor, table.offset);
    cursor_take_array(&cursor, index, table.entry_size);
    return cursor_split(&cursor, table.entry_size);
}

static void read_segments(struct elf_file *file, struct header_table table)
{
    for (uint64_t i = 0; i < MIN(table.count, MOST_SEGMENTS); i++) {
        struct cursor cursor = table_entry(file, table, i);
        struct elf_segment segment = {.type = cursor_u32(&cursor)};
        if (file->wide)
            segment.flags = cursor_u32(&cursor);
        segment.offset = elf_word(file, &cursor);
        segment.address = elf_word(file, &cursor);
        elf_word(file, &cursor);
        segment.file_size = elf_word(file, &cursor);
        segment.memory_size = elf_word(file, &cursor);
        if (!file->wide)
            segment.flags = cursor_u32(&cursor);
        segment.alignment = elf_word(file, &cursor);
        if (cursor.failed)
            return;
        vector_push(&file->segments, segment);
    }
}

static struct bytes terminated_part(struct bytes strings)
{
    const uint8_t *last = strings.size ? memrchr(strings.data, 0, strings.size) : NULL;
    return (struct bytes){strings.data, last ? (size_t)(last - strings.data) + 1 : 0};
}

static bool read_section(const struct elf_file *file, struct cursor cursor, struct bytes names,
                         struct elf_section *section)
{
    uint32_t name = cursor_u32(&cursor);
    *section = (struct elf_section){.name = name < names.size ? (char *)names.data + name : ""};
    section->type = cursor_u32(&cursor);
    section->flags = elf_word(file, &cursor);
    section->address = elf_word(file, &cursor);
    uint64_t offset = elf_word(file, &cursor);
    section->size = elf_word(file, &cursor);
    section->link = cursor_u32(&cursor);
    section->info = cursor_u32(&cursor);
    section->alignment = elf_word(file, &cursor);
    section->entry_size = elf_word(file, &cursor);
    if (section->type != SHT_NOBITS && section->type != SHT_NULL)
        section->bytes = bytes_slice(file->contents.bytes, offset, section->size);
    return !cursor.failed;
}

static void read_sections(struct elf_file *file, struct header_table table, uint32_t names_index)
{
    struct elf_section section;
    struct bytes names = {0};
    if (!table.offset || !read_section(file, table_entry(file, table, 0), names, &section))
        return;
    /* Numbers too large for the file header are kept in section 0. */
    if (!table.count)
        table.count = section.size;
    if (names_index == SHN_XINDEX)
        names_index = section.link;
    if (read_section(file, table_entry(file, table, names_index), names, &section))
        names = terminated_part(section.bytes);
    for (uint64_t i = 0; i < MIN(table.count, SHN_LORESERVE); i++) {
        if (!read_section(file, table_entry(file, table, i), names, &section))
            return;
        vector_push(&file->sections, section);
    }
}

/* A kernel module has no addresses until it is loaded. The kernel puts the code that stays after
 * initialisation first, in the order of the sections; the rest is of no use to us. */
static void lay_out_module(struct elf_file *file)
{
    uint64_t next = 0;
    vector_for_each (section, &file->sections) {
        if (!(section->flags & SHF_EXECINSTR) || after_prefix(section->name, ".init") ||
            after_prefix(section->name, ".exit")) {
            section->flags &= ~(uint64_t)SHF_ALLOC;
            next = section->flags & SHF_EXECINSTR && next ? UINT64_MAX : next;
            continue;
        }
        /* Whether .exit.text takes room depends on the kernel, so what follows it is unknown. */
        if (next == UINT64_MAX) {
            section->flags &= ~(uint64_t)SHF_ALLOC;
            continue;
        }
        section->address = align_up(next, MAX(section->alignment, 1));
        next = section->address + section->size;
    }
}

struct bytes build_id_in_notes(struct bytes notes, bool swap)
{
    struct cursor cursor = cursor_make(notes.data, MIN(notes.size, MOST_NOTE_BYTES), swap);
    while (cursor_left(&cursor)) {
        uint32_t name_size = cursor_u32(&cursor);
        uint32_t size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const uint8_t *name = cursor_take(&cursor, align_up(name_size, 4));
        const uint8_t *data = cursor_take(&cursor, size);
        if (!name || !data)
            break;
        if (type == NT_GNU_BUILD_ID && name_size == 4 && !memcmp(name, "GNU", 4) && size)
            return (struct bytes){data, size};
        cursor_take(&cursor, -size & 3);
    }
    return (struct bytes){0};
}

struct build_id build_id_shorten(struct bytes whole)
{
    struct build_id id = {.size = (uint8_t)MIN(whole.size, BUILD_ID_MOST)};
    if (id.size)
        memcpy(id.bytes, whole.data, id.size);
    return id;
}

/* Both the shared file and those that refer to it have this section, with the same id. */
static struct shared_link read_debug_sup(const struct elf_file *file, bool in_shared_file)
{
    const struct elf_section *section = elf_section_named(file, ".debug_sup");
    if (!section)
        return (struct shared_link){0};
    struct cursor cursor = elf_cursor(file, section->bytes);
    cursor_u16(&cursor);
    bool is_shared_file = cursor_u8(&cursor);
    struct shared_link link = {.path = cursor_string(&cursor)};
    link.id.size = cursor_uleb128(&cursor);
    link.id.data = cursor_take(&cursor, link.id.size);
    return !cursor.failed && is_shared_file == in_shared_file ? link : (struct shared_link){0};
}

struct shared_link elf_shared_link(const struct elf_file *file)
{
    const struct elf_section *section = elf_section_named(file, ".gnu_debugaltlink");
    if (!section)
        return read_debug_sup(file, false);
    struct cursor cursor = elf_cursor(file, section->bytes);
    const char *path = cursor_string(&cursor);
    return (struct shared_link){path, {cursor.at, cursor_left(&cursor)}};
}

static struct bytes find_build_id(const struct elf_file *file)
{
    struct bytes id;
    vector_for_each (section, &file->sections) {
        if (section->type == SHT_NOTE && (id = build_id_in_notes(section->bytes, file->swap)).size)
            return id;
    }
    vector_for_each (segment, &file->segments) {
        struct bytes notes = bytes_slice(file->contents.bytes, segment->offset, segment->file_size);
        if (segment->type == PT_NOTE && (id = build_id_in_notes(notes, file->swap)).size)
            return id;
    }
    return read_debug_sup(file, true).id;
}

struct elf_file *elf_file_create(struct mapped_file contents)
{
    CLEANUP(elf_file_destroyp) struct elf_file *file = NEW(struct elf_file);
    file->contents = contents;
    const uint8_t *identity = contents.bytes.data;
    if (contents.bytes.size < EI_NIDENT || memcmp(identity, ELFMAG, SELFMAG) != 0)
        return NULL;
    file->lacks_code = !memcmp(identity + EI_PAD, LACKS_CODE_MARK, sizeof LACKS_CODE_MARK);
    file->wide = identity[EI_CLASS] == ELFCLASS64;
    file->swap = (identity[EI_DATA] == ELFDATA2MSB) != (BYTE_ORDER == BIG_ENDIAN);

    struct cursor cursor = elf_cursor(file, contents.bytes);
    struct header_table segments, sections;
    cursor_take(&cursor, EI_NIDENT);
    file->type = cursor_u16(&cursor);
    file->machine = cursor_u16(&cursor);
    cursor_u32(&cursor);
    file->entry = elf_word(file, &cursor);
    segments.offset = elf_word(file, &cursor);
    sections.offset = elf_word(file, &cursor);
    cursor_take(&cursor, sizeof(Elf32_Word) + sizeof(Elf32_Half));
    segments.entry_size = cursor_u16(&cursor);
    segments.count = cursor_u16(&cursor);
    sections.entry_size = cursor_u16(&cursor);
    sections.count = cursor_u16(&cursor);
    uint32_t names_index = cursor_u16(&cursor);
    if (cursor.failed)
        return NULL;
    read_segments(file, segments);
    read_sections(file, sections, names_index);
    file->header_tables[0] =
        bytes_slice(contents.bytes, segments.offset, file->segments.count * segments.entry_size);
    file->header_tables[1] =
        bytes_slice(contents.bytes, sections.offset, file->sections.count * sections.entry_size);
    if (file->type == ET_REL)
        lay_out_module(file);
    file->whole_id = find_build_id(file);
    file->build_id = build_id_shorten(file->whole_id);
    return TAKE(file);
}

struct elf_file *elf_file_open_fd(int fd)
{
    /* Looking first keeps a file of /proc that a recording names from being read whole. */
    char magic[SELFMAG];
    struct mapped_file contents;
    if (pread_fully(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
        return NULL;
    return mapped_file_open_fd(&contents, fd) ? elf_file_create(contents) : NULL;
}

struct elf_file *elf_file_open(const char *path)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    return fd < 0 ? NULL : elf_file_open_fd(fd);
}

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    mapped_file_deinit(&file->contents);
    vector_deinit(&file->sections);
    vector_deinit(&file->segments);
    free(file);
}

const struct elf_section *elf_section_named(const struct elf_file *file, const char *name)
{
    for (size_t i = 0; file && i < file->sections.count; i++) {
        const struct elf_section *section = &file->sections.items[i];
        if (section->bytes.size && !strcmp(section->name, name))
            return section;
    }
    return NULL;
}

const struct elf_section *elf_section_of_type(const struct elf_file *file, uint32_t type)
{
    for (size_t i = 0; file && i < file->sections.count; i++) {
        const struct elf_section *section = &file->sections.items[i];
        if (section->bytes.size && section->type == type)
            return section;
    }
    return NULL;
}

bool elf_has_dwarf(const struct elf_file *file)
{
    return elf_section_named(file, ".debug_info") || elf_section_named(file, ".zdebug_info");
}

struct bytes elf_linked_strings(const struct elf_file *file, const struct elf_section *section)
{
    if (section->link >= file->sections.count)
        return (struct bytes){0};
    return terminated_part(file->sections.items[section->link].bytes);
}

const struct elf_segment *elf_segment_of_type(const struct elf_file *file, uint32_t type)
{
    vector_for_each (segment, &file->segments) {
        if (segment->type == type)
            return segment;
    }
    return NULL;
}

uint64_t elf_dynamic_value(const struct elf_file *file, uint64_t tag)
{
    const struct elf_segment *dynamic = elf_segment_of_type(file, PT_DYNAMIC);
    if (!dynamic)
        return 0;
    struct cursor cursor =
        elf_cursor(file, bytes_slice(file->contents.bytes, dynamic->offset, dynamic->file_size));
    for (uint64_t found; (found = elf_word(file, &cursor)) != DT_NULL;) {
        uint64_t value = elf_word(file, &cursor);
        if (found == tag)
            return value;
    }
    return 0;
}

/* No tag gives their size, but every linker puts one of these tables right after them. */
struct interval elf_dynamic_symbols(const struct elf_file *file)
{
    static const uint64_t tags[] = {DT_STRTAB, DT_HASH,   DT_GNU_HASH,
                                    DT_VERSYM, DT_VERDEF, DT_VERNEED};
    uint64_t from = elf_dynamic_value(file, DT_SYMTAB), until = UINT64_MAX;
    for (size_t i = 0; i < ARRAY_SIZE(tags); i++) {
        uint64_t next = elf_dynamic_value(file, tags[i]);
        until = next > from ? MIN(until, next) : until;
    }
    return from && until != UINT64_MAX ? (struct interval){from, until} : (struct interval){0};
}

const struct elf_segment *elf_segment_at_offset(const struct elf_file *file, uint64_t offset)
{
    vector_for_each (segment, &file->segments) {
        if (segment->type == PT_LOAD && offset - segment->offset < segment->file_size)
            return segment;
    }
    return NULL;
}

static struct bytes section_bytes_at(const struct elf_file *file, uint64_t address)
{
    vector_for_each (section, &file->sections) {
        uint64_t inside = address - section->address;
        if (section->flags & SHF_ALLOC && inside < section->bytes.size)
            return bytes_slice(section->bytes, inside, section->bytes.size - inside);
    }
    return (struct bytes){0};
}

struct bytes elf_bytes_at_address(const struct elf_file *file, uint64_t address)
{
    if (file->stands_in)
        return section_bytes_at(file, address);
    vector_for_each (segment, &file->segments) {
        uint64_t inside = address - segment->address;
        if (segment->type == PT_LOAD && inside < segment->file_size)
            return bytes_slice(file->contents.bytes, segment->offset + inside,
                               segment->file_size - inside);
    }
    return (struct bytes){0};
}

/* objcopy empties the segments of a debug file, while eu-strip and our cache leave them alone. */
static bool has_original_segments(const struct elf_file *file)
{
    vector_for_each (segment, &file->segments) {
        if (segment->type == PT_LOAD && segment->flags & PF_X)
            return segment->file_size == segment->memory_size;
    }
    return false;
}

/* Linkers put a segment at the first free offset that agrees with its address within a page. */
void elf_make_stand_in(struct elf_file *file)
{
    file->stands_in = true;
    if (has_original_segments(file))
        return;
    uint64_t next = 0;
    vector_for_each (segment, &file->segments) {
        if (segment->type != PT_LOAD)
            continue;
        segment->offset = next + (segment->address - next) % MAX(segment->alignment, 1);
        segment->file_size = segment->memory_size;
        next = segment->offset + segment->file_size;
        /* How much of a writable segment was in the file is lost, and so is what follows it. */
        if (segment->flags & PF_W) {
            file->segments.count = (size_t)(segment - file->segments.items) + 1;
            return;
        }
    }
}

enum arch elf_arch(const struct elf_file *file)
{
    switch (file->machine) {
    case EM_X86_64:
        return ARCH_X86_64;
    case EM_386:
        return ARCH_I386;
    case EM_AARCH64:
        return ARCH_ARM64;
    default:
        return ARCH_UNKNOWN;
    }
}
