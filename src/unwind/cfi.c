#include "unwind/cfi.h"

#include <dwarf.h>

#include "base/search.h"
#include "unwind/cfi_entry.h"

enum {
    FORMAT_BITS = 0x0f,
    BASE_BITS = 0x70,
    MOST_AUGMENTATION_LETTERS = 8,
    LINKER_INDEX_ENTRY_SIZE = 8,
};

/* Either kind of entry, after its length and identifier. */
struct record {
    struct cursor body;
    bool is_common;
    uint64_t common_place, next_place;
};

static uint64_t read_format(struct cursor *cursor, uint8_t encoding, unsigned word_size)
{
    switch (encoding & FORMAT_BITS) {
    case DW_EH_PE_absptr:
        return read_word(cursor, word_size);
    case DW_EH_PE_uleb128:
        return read_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return read_sleb128(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding, struct region section,
                          unsigned word_size)
{
    uint64_t here = section.address + ((uintptr_t)cursor->at - (uintptr_t)section.bytes.data);
    uint64_t value = read_format(cursor, encoding, word_size);
    if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
        value += here;
    else if ((encoding & BASE_BITS) != DW_EH_PE_absptr)
        cursor_fail(cursor);
    return word_size == 8 ? value : (uint32_t)value;
}

static bool read_record(const struct cfi_table *table, uint64_t place, struct record *record)
{
    struct bytes section = table->section.bytes;
    struct cursor cursor = cursor_make(section.data, MIN(section.size, (size_t)INT32_MAX), false);
    const uint8_t *start = cursor.at;
    cursor_take(&cursor, place);
    uint64_t length = cursor_u32(&cursor);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = cursor_u64(&cursor);
    uint64_t body_place = (uint64_t)(cursor.at - start);
    record->body = cursor_split(&cursor, length);
    record->next_place = body_place + length;
    uint64_t identifier = read_word(&record->body, is_long && table->is_debug_frame ? 8 : 4);
    if (table->is_debug_frame) {
        record->is_common = identifier == (is_long ? UINT64_MAX : UINT32_MAX);
        record->common_place = identifier;
    } else {
        record->is_common = !identifier;
        record->common_place = body_place - identifier;
    }
    return !record->body.failed;
}

static bool read_augmentation(const struct cfi_table *table, const char *letters,
                              struct cursor data, struct cfi_entry *entry)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'S')
            entry->is_signal_frame = true;
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_format(&data, cursor_u8(&data), table->word_size);
        else if (*letters != 'B' && *letters != 'G') /* arm64's second key, and memory tags */
            return false;
    }
    return !data.failed;
}

static bool read_common(const struct cfi_table *table, uint64_t place, struct cfi_entry *entry)
{
    struct record record;
    if (!read_record(table, place, &record) || !record.is_common)
        return false;
    struct cursor *body = &record.body;
    uint8_t version = cursor_u8(body);
    if (!memchr(body->at, 0, MIN(cursor_left(body), (size_t)MOST_AUGMENTATION_LETTERS + 1)))
        return false;
    const char *letters = cursor_string(body);
    if (version == 4)
        cursor_take(body, 2); /* the sizes of an address and a segment selector */
    else if (version != 1 && version != 3)
        return false;
    entry->code_alignment = read_uleb128(body);
    entry->data_alignment = read_sleb128(body);
    entry->return_column = version == 1 ? cursor_u8(body) : read_uleb128(body);
    entry->has_augmentation_data = *letters == 'z';
    struct cursor data = cursor_split(body, entry->has_augmentation_data ? read_uleb128(body) : 0);
    entry->common_program = *body;
    return read_augmentation(table, letters + entry->has_augmentation_data, data, entry) &&
           !body->failed;
}

static bool read_entry(const struct cfi_table *table, struct record record, struct cfi_entry *entry)
{
    *entry = (struct cfi_entry){.pointer_encoding = DW_EH_PE_absptr};
    if (record.is_common || !read_common(table, record.common_place, entry))
        return false;
    struct cursor *body = &record.body;
    entry->start =
        cfi_read_pointer(body, entry->pointer_encoding, table->section, table->word_size);
    entry->size = read_format(body, entry->pointer_encoding, table->word_size);
    if (entry->has_augmentation_data)
        cursor_take(body, read_uleb128(body));
    entry->program = *body;
    return !body->failed;
}

static int compare_index_entries(const void *left, const void *right)
{
    const struct cfi_index_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->place, b->place);
}

static void build_index(struct cfi_table *table)
{
    struct record record;
    for (uint64_t place = 0; read_record(table, place, &record); place = record.next_place) {
        struct cfi_entry entry;
        /* A function that the linker dropped keeps its entry, at address 0. */
        if (read_entry(table, record, &entry) && entry.start && entry.size)
            vector_push(&table->index, (struct cfi_index_entry){entry.start, place});
    }
    vector_sort(&table->index, compare_index_entries);
}

static void read_header(struct cfi_table *table, const struct layout *layout)
{
    struct region header = layout->sections[LAYOUT_EH_FRAME_HDR];
    struct cursor cursor = cursor_make(header.bytes.data, header.bytes.size, false);
    uint8_t version = cursor_u8(&cursor);
    uint8_t section_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t index_encoding = cursor_u8(&cursor);
    uint64_t address = cfi_read_pointer(&cursor, section_encoding, header, table->word_size);
    if (cursor.failed || version != 1)
        return;
    /* Section headers may have been stripped, or describe a section that a tool has replaced. */
    if (!table->section.bytes.size || table->section.address != address)
        table->section = layout_region_from(layout, address);
    uint64_t count = read_format(&cursor, count_encoding, table->word_size);
    const uint8_t *entries = cursor_take_array(&cursor, count, LINKER_INDEX_ENTRY_SIZE);
    if (cursor.failed || index_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        return;
    table->linker_index = (struct bytes){entries, count * LINKER_INDEX_ENTRY_SIZE};
    table->linker_index_base = header.address;
}

void cfi_table_init_eh_frame(struct cfi_table *table, const struct layout *layout)
{
    *table = (struct cfi_table){.section = layout->sections[LAYOUT_EH_FRAME],
                                .word_size = layout->word_size};
    read_header(table, layout);
    if (!table->linker_index.size)
        build_index(table);
}

void cfi_table_init_debug_frame(struct cfi_table *table, struct layout *layout)
{
    *table = (struct cfi_table){.section = layout_debug_frame(layout),
                                .is_debug_frame = true,
                                .word_size = layout->word_size};
    build_index(table);
}

void cfi_table_deinit(struct cfi_table *table)
{
    vector_deinit(&table->index);
}

static inline struct cfi_index_entry index_entry(const struct cfi_table *table, size_t position)
{
    if (!table->linker_index.size)
        return table->index.items[position];
    const uint8_t *pair = table->linker_index.data + position * LINKER_INDEX_ENTRY_SIZE;
    uint64_t start = table->linker_index_base + (uint64_t)(int32_t)load_u32(pair, false);
    uint64_t entry = table->linker_index_base + (uint64_t)(int32_t)load_u32(pair + 4, false);
    return (struct cfi_index_entry){start, entry - table->section.address};
}

bool cfi_table_find_row(const struct cfi_table *table, uint64_t address, struct cfi_row *row)
{
    size_t count = table->linker_index.size ? table->linker_index.size / LINKER_INDEX_ENTRY_SIZE
                                            : table->index.count;
    size_t rank = COUNT_LEADING(i, count, index_entry(table, i).start <= address);
    struct record record;
    struct cfi_entry entry;
    return rank && read_record(table, index_entry(table, rank - 1).place, &record) &&
           read_entry(table, record, &entry) && address >= entry.start &&
           address - entry.start < entry.size && cfi_run_program(table, &entry, address, row);
}
