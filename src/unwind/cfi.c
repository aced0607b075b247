#include "unwind/cfi.h"

#include "base/search.h"
#include "unwind/cfi_program.h"

static int compare_index_entries(const void *left, const void *right)
{
    const struct cfi_index_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->place, b->place);
}

static void build_index(struct cfi_table *table)
{
    for (uint64_t place = 0, next; cfi_entry_skip(&table->section, place, &next); place = next) {
        struct cfi_entry entry;
        /* A function that the linker dropped keeps its entry, at address 0. */
        if (cfi_entry_read(&table->section, place, &entry) && entry.start && entry.size)
            vector_push(&table->index, (struct cfi_index_entry){entry.start, place});
    }
    vector_sort(&table->index, compare_index_entries);
}

static void read_header(struct cfi_table *table, const struct layout *layout)
{
    struct cfi_section header = {layout->sections[LAYOUT_EH_FRAME_HDR], layout->word_size};
    if (!cfi_index_read(&header, &table->linker_index))
        return;
    /* Section headers may have been stripped, or describe a section that a tool has replaced. */
    struct region *region = &table->section.region;
    if (!region->bytes.size || region->address != table->linker_index.section_address)
        *region = layout_region_from(layout, table->linker_index.section_address);
}

void cfi_table_init_eh_frame(struct cfi_table *table, const struct layout *layout)
{
    *table = (struct cfi_table){.section = {layout->sections[LAYOUT_EH_FRAME], layout->word_size}};
    read_header(table, layout);
    if (!table->linker_index.count)
        build_index(table);
}

void cfi_table_init_debug_frame(struct cfi_table *table, struct layout *layout)
{
    *table = (struct cfi_table){
        .section = {layout_debug_frame(layout), layout->word_size, .is_debug_frame = true}};
    build_index(table);
}

void cfi_table_deinit(struct cfi_table *table)
{
    vector_deinit(&table->index);
}

static inline struct cfi_index_entry index_entry(const struct cfi_table *table, size_t position)
{
    return table->linker_index.count ? cfi_index_at(&table->linker_index, position)
                                     : table->index.items[position];
}

static size_t count_up_to(const struct cfi_table *table, uint64_t address)
{
    size_t count = table->linker_index.count ?: table->index.count;
    return COUNT_LEADING(i, count, index_entry(table, i).start <= address);
}

bool cfi_table_has_function_at(const struct cfi_table *table, uint64_t address)
{
    size_t rank = count_up_to(table, address);
    return rank && index_entry(table, rank - 1).start == address;
}

bool cfi_table_find_row(const struct cfi_table *table, uint64_t address, struct cfi_row *row)
{
    size_t rank = count_up_to(table, address);
    struct cfi_entry entry;
    return rank && cfi_entry_read(&table->section, index_entry(table, rank - 1).place, &entry) &&
           address >= entry.start && address - entry.start < entry.size &&
           cfi_run_program(&table->section, &entry, address, row);
}
