#include "unwind/layout.h"

#include <elf.h>
#include <zlib.h>
#include <zstd.h>

#include "unwind/row.h"

enum {
    MOST_SEGMENTS = 256,
    MOST_INFLATED_BYTES = 256 << 20,
    COMPRESSION_ZSTD = 2, /* older <elf.h> lacks ELFCOMPRESS_ZSTD */
};

static const char *const section_names[LAYOUT_SECTION_COUNT] = {
    [LAYOUT_EH_FRAME] = ".eh_frame",
    [LAYOUT_EH_FRAME_HDR] = ".eh_frame_hdr",
    [LAYOUT_DEBUG_FRAME] = ".debug_frame",
    [LAYOUT_PLT] = ".plt",
    [LAYOUT_PLT_SEC] = ".plt.sec",
    [LAYOUT_PLT_GOT] = ".plt.got",
    [LAYOUT_IPLT] = ".iplt",
};

struct header_table {
    uint64_t offset;
    unsigned entry_size, count;
};

struct section {
    uint32_t name;
    uint64_t flags;
    struct region region;
};

/* As much of the range as is there. */
static struct bytes slice(struct bytes whole, uint64_t offset, uint64_t size)
{
    if (offset >= whole.size)
        return (struct bytes){0};
    return (struct bytes){whole.data + offset, MIN(size, whole.size - offset)};
}

static struct cursor table_entry(const struct layout *layout, struct header_table table,
                                 unsigned index)
{
    struct bytes entries = slice(layout->file, table.offset, UINT64_MAX);
    struct bytes entry = slice(entries, (uint64_t)index * table.entry_size, table.entry_size);
    return cursor_make(entry.data, entry.size, false);
}

static bool needs_libraries(struct bytes dynamic, unsigned word_size)
{
    struct cursor cursor = cursor_make(dynamic.data, dynamic.size, false);
    for (uint64_t tag; (tag = read_word(&cursor, word_size)) != DT_NULL;
         cursor_take(&cursor, word_size))
        if (tag == DT_NEEDED)
            return true;
    return false;
}

static void read_segments(struct layout *layout, struct header_table table)
{
    unsigned word = layout->word_size;
    struct bytes dynamic = {0};
    bool has_interpreter = false;
    for (unsigned i = 0; i < table.count && i < MOST_SEGMENTS; i++) {
        struct cursor cursor = table_entry(layout, table, i);
        uint32_t type = cursor_u32(&cursor);
        cursor_take(&cursor, word - 4); /* the 64-bit class has its flags here */
        uint64_t offset = read_word(&cursor, word);
        uint64_t address = read_word(&cursor, word);
        cursor_take(&cursor, word);
        struct region region = {slice(layout->file, offset, read_word(&cursor, word)), address};
        if (!region.bytes.size)
            continue;
        if (type == PT_LOAD)
            vector_push(&layout->segments, region);
        else if (type == PT_GNU_EH_FRAME)
            layout->sections[LAYOUT_EH_FRAME_HDR] = region;
        else if (type == PT_DYNAMIC)
            dynamic = region.bytes;
        else if (type == PT_INTERP)
            has_interpreter = true;
    }
    /* Older linkers give every library the start of its code as an entry point. */
    if (!has_interpreter && needs_libraries(dynamic, word))
        layout->entry = 0;
}

static struct section read_section(const struct layout *layout, struct header_table table,
                                   unsigned index)
{
    struct cursor cursor = table_entry(layout, table, index);
    struct section section = {.name = cursor_u32(&cursor)};
    uint32_t type = cursor_u32(&cursor);
    section.flags = read_word(&cursor, layout->word_size);
    section.region.address = read_word(&cursor, layout->word_size);
    uint64_t offset = read_word(&cursor, layout->word_size);
    if (type != SHT_NOBITS)
        section.region.bytes = slice(layout->file, offset, read_word(&cursor, layout->word_size));
    return section;
}

static void read_sections(struct layout *layout, struct header_table table, unsigned names_index)
{
    struct bytes names = read_section(layout, table, names_index).region.bytes;
    for (unsigned i = 0; i < table.count; i++) {
        struct section section = read_section(layout, table, i);
        struct bytes name = slice(names, section.name, UINT64_MAX);
        for (int kind = 0; kind < LAYOUT_SECTION_COUNT && section.region.bytes.size; kind++) {
            size_t length = strlen(section_names[kind]);
            if (name.size <= length || memcmp(name.data, section_names[kind], length + 1) != 0)
                continue;
            layout->sections[kind] = section.region;
            if (kind == LAYOUT_DEBUG_FRAME)
                layout->debug_frame_is_compressed = section.flags & SHF_COMPRESSED;
        }
    }
}

void layout_init(struct layout *layout, struct bytes file)
{
    *layout = (struct layout){.file = file};
    struct cursor cursor = cursor_make(file.data, file.size, false);
    const uint8_t *identity = cursor_take(&cursor, EI_NIDENT);
    if (!identity || memcmp(identity, ELFMAG, SELFMAG) != 0 || identity[EI_DATA] != ELFDATA2LSB)
        return;
    unsigned word = layout->word_size = identity[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    struct header_table segments, sections;
    cursor_u16(&cursor); /* type */
    unsigned machine = cursor_u16(&cursor);
    cursor_u32(&cursor); /* version */
    layout->entry = read_word(&cursor, word);
    segments.offset = read_word(&cursor, word);
    sections.offset = read_word(&cursor, word);
    cursor_take(&cursor, 6); /* flags, and this header's size */
    segments.entry_size = cursor_u16(&cursor);
    segments.count = cursor_u16(&cursor);
    sections.entry_size = cursor_u16(&cursor);
    sections.count = cursor_u16(&cursor);
    unsigned names_index = cursor_u16(&cursor);
    if (cursor.failed)
        return;
    layout->machine = machine;
    read_sections(layout, sections, names_index);
    read_segments(layout, segments);
}

void layout_deinit(struct layout *layout)
{
    vector_deinit(&layout->segments);
    free(layout->inflated);
}

bool layout_address(const struct layout *layout, uint64_t offset, uint64_t *address)
{
    vector_for_each (segment, &layout->segments) {
        uint64_t within = offset - (uint64_t)(segment->bytes.data - layout->file.data);
        if (within < segment->bytes.size) {
            *address = segment->address + within;
            return true;
        }
    }
    return false;
}

struct region layout_region_from(const struct layout *layout, uint64_t address)
{
    vector_for_each (segment, &layout->segments) {
        if (region_holds(*segment, address))
            return (struct region){slice(segment->bytes, address - segment->address, UINT64_MAX),
                                   address};
    }
    return (struct region){0};
}

static bool inflate_exactly(uint32_t method, struct cursor input, uint8_t *output, size_t size)
{
    if (method == COMPRESSION_ZSTD)
        return ZSTD_decompress(output, size, input.at, cursor_left(&input)) == size;
    uLongf written = size;
    return method == ELFCOMPRESS_ZLIB &&
           uncompress(output, &written, input.at, cursor_left(&input)) == Z_OK && written == size;
}

struct region layout_debug_frame(struct layout *layout)
{
    struct bytes stored = layout->sections[LAYOUT_DEBUG_FRAME].bytes;
    if (!layout->debug_frame_is_compressed)
        return (struct region){.bytes = stored};
    struct cursor cursor = cursor_make(stored.data, stored.size, false);
    uint32_t method = (uint32_t)read_word(&cursor, layout->word_size);
    uint64_t size = read_word(&cursor, layout->word_size);
    cursor_take(&cursor, layout->word_size); /* alignment */
    if (cursor.failed || !size || size > MOST_INFLATED_BYTES)
        return (struct region){0};
    layout->inflated = xmalloc(size);
    if (!inflate_exactly(method, cursor, layout->inflated, size))
        return (struct region){0};
    return (struct region){.bytes = {layout->inflated, size}};
}
