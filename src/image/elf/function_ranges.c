#include "image/elf/function_ranges.h"

#include <stdatomic.h>

#include "base/arena.h"
#include "base/search.h"
#include "image/elf/cfi_entry.h"

struct function_ranges {
    const char *image_name;
    struct cfi_section section;
    struct cfi_index index;
    cfi_entry_list own_index;   /* where the linker made none, as with musl-gcc */
    const char *_Atomic *names; /* for each row of the index */
    struct arena arena;
    pthread_mutex_t lock;
};

static struct cfi_section section_at(const struct elf_file *file, uint64_t address)
{
    return (struct cfi_section){.region = {elf_bytes_at_address(file, address), address},
                                .word_size = file->wide ? 8 : 4,
                                .swap = file->swap};
}

static size_t count_of(const struct function_ranges *ranges)
{
    return ranges->index.count ?: ranges->own_index.count;
}

static inline struct cfi_index_entry entry_at(const struct function_ranges *ranges, size_t row)
{
    return ranges->index.count ? cfi_index_at(&ranges->index, row) : ranges->own_index.items[row];
}

static void read_index(struct function_ranges *ranges, const struct elf_file *file)
{
    const struct elf_segment *segment = elf_segment_of_type(file, PT_GNU_EH_FRAME);
    const struct elf_section *section = elf_section_named(file, ".eh_frame");
    struct cfi_section header =
        segment ? section_at(file, segment->address) : (struct cfi_section){0};
    if (segment && cfi_index_read(&header, &ranges->index) && ranges->index.count) {
        ranges->section = section_at(file, ranges->index.section_address);
    } else if (section) {
        ranges->index.count = 0;
        ranges->section = section_at(file, section->address);
        ranges->section.region.bytes = section->bytes;
        cfi_entries_list(&ranges->section, &ranges->own_index);
    }
}

struct function_ranges *function_ranges_create(const struct elf_file *file, const char *image_name)
{
    struct function_ranges found = {.image_name = image_name};
    if (file)
        read_index(&found, file);
    if (!count_of(&found))
        return NULL;
    found.names = xcalloc(count_of(&found), sizeof *found.names);
    return xmemdup(&found, sizeof found);
}

void function_ranges_destroy(struct function_ranges *ranges)
{
    if (!ranges)
        return;
    free((void *)ranges->names);
    vector_deinit(&ranges->own_index);
    arena_deinit(&ranges->arena);
    free(ranges);
}

static const char *name_of(struct function_ranges *ranges, size_t row)
{
    const char *name = atomic_load_explicit(&ranges->names[row], memory_order_acquire);
    if (name)
        return name;
    pthread_mutex_lock(&ranges->lock);
    if (!ranges->names[row])
        ranges->names[row] = arena_printf(&ranges->arena, "%s+0x%" PRIx64, ranges->image_name,
                                          entry_at(ranges, row).start);
    pthread_mutex_unlock(&ranges->lock);
    return ranges->names[row];
}

bool function_ranges_find(struct function_ranges *ranges, uint64_t address, struct interval *range,
                          const char **name)
{
    size_t rank = COUNT_LEADING(i, count_of(ranges), entry_at(ranges, i).start <= address);
    size_t row = rank ? rank - 1 : 0;
    struct cfi_index_entry listed = entry_at(ranges, row);
    struct cfi_entry entry;
    uint64_t size = cfi_entry_read(&ranges->section, listed.place, &entry) ? entry.size : 0;
    *range = (struct interval){listed.start, listed.start + size};
    if (!interval_holds(*range, address))
        return false;
    *name = name_of(ranges, row);
    return true;
}
