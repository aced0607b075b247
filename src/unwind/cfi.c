#include "unwind/cfi.h"

#include "base/search.h"
#include "unwind/cfi_program.h"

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
        cfi_entries_list(&table->section, &table->index);
}

void cfi_table_init_debug_frame(struct cfi_table *table, struct layout *layout)
{
    *table = (struct cfi_table){
        .section = {layout_debug_frame(layout), layout->word_size, .is_debug_frame = true}};
    cfi_entries_list(&table->section, &table->index);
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
    if (!rank || !cfi_entry_read(&table->section, index_entry(table, rank - 1).place, &entry) ||
        address < entry.start || address - entry.start >= entry.size ||
        !cfi_run_program(&table->section, &entry, address, row))
        return false;
    row->function.before = address - entry.start;
    row->function.after = entry.size - row->function.before;
    return true;
}

bool cfi_find_generated_row(struct bytes eh_frame, unsigned word_size, uint64_t offset,
                            struct cfi_row *row)
{
    struct cfi_section section = {.region.bytes = eh_frame, .word_size = word_size};
    struct cfi_entry entry;
    for (uint64_t place = 0; !cfi_entry_read(&section, place, &entry);) {
        if (!cfi_entry_skip(&section, place, &place))
            return false;
    }
    return offset < entry.size && cfi_run_program(&section, &entry, entry.start + offset, row);
}
