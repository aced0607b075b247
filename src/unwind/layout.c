#include "unwind/layout.h"

enum {
    MOST_SEGMENTS = 256,
    MOST_INFLATED_BYTES = 256 << 20,
};

static const char *const section_names[LAYOUT_SECTION_COUNT] = {
    [LAYOUT_EH_FRAME] = ".eh_frame", [LAYOUT_EH_FRAME_HDR] = ".eh_frame_hdr",
    [LAYOUT_PLT] = ".plt",           [LAYOUT_PLT_SEC] = ".plt.sec",
    [LAYOUT_PLT_GOT] = ".plt.got",   [LAYOUT_IPLT] = ".iplt",
};

/* As much of the range as is there. */
static struct bytes slice(struct bytes whole, uint64_t offset, uint64_t size)
{
    if (offset >= whole.size)
        return (struct bytes){0};
    return (struct bytes){whole.data + offset, MIN(size, whole.size - offset)};
}

static bool needs_libraries(const struct elf_file *elf, struct bytes dynamic)
{
    struct cursor cursor = elf_cursor(elf, dynamic);
    for (uint64_t tag; (tag = elf_word(elf, &cursor)) != DT_NULL; elf_word(elf, &cursor))
        if (tag == DT_NEEDED)
            return true;
    return false;
}

static void take_segments(struct layout *layout, const struct elf_file *elf)
{
    struct bytes dynamic = {0};
    bool has_interpreter = false;
    for (size_t i = 0; i < elf->segments.count && i < MOST_SEGMENTS; i++) {
        const struct elf_segment *segment = &elf->segments.items[i];
        struct region region = {slice(layout->file, segment->offset, segment->file_size),
                                segment->address};
        if (!region.bytes.size)
            continue;
        if (segment->type == PT_LOAD)
            vector_push(&layout->segments, region);
        else if (segment->type == PT_GNU_EH_FRAME)
            layout->sections[LAYOUT_EH_FRAME_HDR] = region;
        else if (segment->type == PT_DYNAMIC)
            dynamic = region.bytes;
        else if (segment->type == PT_INTERP)
            has_interpreter = true;
    }
    /* Older linkers give every library the start of its code as an entry point. */
    if (has_interpreter || !needs_libraries(elf, dynamic))
        layout->entry = elf->entry;
}

static void take_sections(struct layout *layout, const struct elf_file *elf)
{
    for (int kind = 0; kind < LAYOUT_SECTION_COUNT; kind++) {
        const struct elf_section *section = elf_section_named(elf, section_names[kind]);
        if (section)
            layout->sections[kind] = (struct region){section->bytes, section->address};
    }
    const struct elf_section *debug_frame = elf_section_named(elf, ".debug_frame");
    if (debug_frame && !packed_section_of(elf, debug_frame, &layout->debug_frame))
        layout->debug_frame = (struct packed_section){0};
}

void layout_init(struct layout *layout, struct bytes file)
{
    *layout = (struct layout){.file = file};
    CLEANUP(elf_file_destroyp) struct elf_file *elf = elf_file_create((struct mapped_file){file});
    if (!elf || elf->swap)
        return;
    layout->machine = elf->machine;
    layout->lacks_code = elf->lacks_code;
    layout->word_size = elf->wide ? 8 : 4;
    take_sections(layout, elf);
    take_segments(layout, elf);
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

struct region layout_debug_frame(struct layout *layout)
{
    const struct packed_section *packed = &layout->debug_frame;
    if (packed->packing == PACKING_NONE)
        return (struct region){.bytes = packed->bytes};
    if (!packed->size || packed->size > MOST_INFLATED_BYTES)
        return (struct region){0};
    layout->inflated = xmalloc(packed->size);
    if (!packed_section_unpack(packed, layout->inflated))
        return (struct region){0};
    return (struct region){.bytes = {layout->inflated, packed->size}};
}
