#include "image/elf/function_ranges.h"

#include <stdatomic.h>

#include "base/arena.h"
#include "base/search.h"
#include "image/elf/cfi_entry.h"

struct function_ranges {
    const char *image_name;
    struct cfi_section section;
    struct cfi_index index;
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

struct function_ranges *function_ranges_create(const struct elf_file *file, const char *image_name)
{
    for (size_t i = 0; file && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type != PT_GNU_EH_FRAME)
            continue;
        struct cfi_section header = section_at(file, segment->address);
        struct cfi_index index;
        if (!cfi_index_read(&header, &index) || !index.count)
            return NULL;
        struct function_ranges *ranges = NEW(struct function_ranges);
        *ranges =
            (struct function_ranges){image_name, section_at(file, index.section_address), index};
        ranges->names = xcalloc(index.count, sizeof *ranges->names);
        return ranges;
    }
    return NULL;
}

void function_ranges_destroy(struct function_ranges *ranges)
{
    if (!ranges)
        return;
    free((void *)ranges->names);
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
                                          cfi_index_at(&ranges->index, row).start);
    pthread_mutex_unlock(&ranges->lock);
    return ranges->names[row];
}

bool function_ranges_find(struct function_ranges *ranges, uint64_t address, struct interval *range,
                          const char **name)
{
    const struct cfi_index *index = &ranges->index;
    size_t rank = COUNT_LEADING(i, index->count, cfi_index_at(index, i).start <= address);
    size_t row = rank ? rank - 1 : 0;
    struct cfi_index_entry listed = cfi_index_at(index, row);
    struct cfi_entry entry;
    uint64_t size = cfi_entry_read(&ranges->section, listed.place, &entry) ? entry.size : 0;
    *range = (struct interval){listed.start, listed.start + size};
    if (!interval_holds(*range, address))
        return false;
    *name = name_of(ranges, row);
    return true;
}
