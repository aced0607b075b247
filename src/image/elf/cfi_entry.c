#include "image/elf/cfi_entry.h"

#include <dwarf.h>

enum {
    FORMAT_BITS = 0x0f,
    BASE_BITS = 0x70,
    MOST_AUGMENTATION_LETTERS = 8,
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
        return cursor_word(cursor, word_size);
    case DW_EH_PE_uleb128:
        return cursor_uleb128(cursor);
    case DW_EH_PE_sleb128:
        return cursor_sleb128(cursor);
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

uint64_t cfi_read_pointer(struct cursor *cursor, uint8_t encoding,
                          const struct cfi_section *section)
{
    struct region region = section->region;
    uint64_t here = region.address + ((uintptr_t)cursor->at - (uintptr_t)region.bytes.data);
    uint64_t value = read_format(cursor, encoding, section->word_size);
    if ((encoding & BASE_BITS) == DW_EH_PE_pcrel)
        value += here;
    else if ((encoding & BASE_BITS) != DW_EH_PE_absptr)
        cursor_fail(cursor);
    return section->word_size == 8 ? value : (uint32_t)value;
}

static bool read_record(const struct cfi_section *section, uint64_t place, struct record *record)
{
    struct bytes bytes = section->region.bytes;
    struct cursor cursor =
        cursor_make(bytes.data, MIN(bytes.size, (size_t)INT32_MAX), section->swap);
    const uint8_t *start = cursor.at;
    cursor_take(&cursor, place);
    uint64_t length = cursor_u32(&cursor);
    bool is_long = length == UINT32_MAX;
    if (is_long)
        length = cursor_u64(&cursor);
    uint64_t body_place = (uint64_t)(cursor.at - start);
    record->body = cursor_split(&cursor, length);
    record->next_place = body_place + length;
    uint64_t identifier = cursor_word(&record->body, is_long && section->is_debug_frame ? 8 : 4);
    if (section->is_debug_frame) {
        record->is_common = identifier == (is_long ? UINT64_MAX : UINT32_MAX);
        record->common_place = identifier;
    } else {
        record->is_common = !identifier;
        record->common_place = body_place - identifier;
    }
    return !record->body.failed;
}

static bool read_augmentation(const struct cfi_section *section, const char *letters,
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
            read_format(&data, cursor_u8(&data), section->word_size);
        else if (*letters != 'B' && *letters != 'G') /* arm64's second key, and memory tags */
            return false;
    }
    return !data.failed;
}

static bool read_common(const struct cfi_section *section, uint64_t place, struct cfi_entry *entry)
{
    struct record record;
    if (!read_record(section, place, &record) || !record.is_common)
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
    entry->code_alignment = cursor_uleb128(body);
    entry->data_alignment = cursor_sleb128(body);
    entry->return_column = version == 1 ? cursor_u8(body) : cursor_uleb128(body);
    entry->has_augmentation_data = *letters == 'z';
    struct cursor data =
        cursor_split(body, entry->has_augmentation_data ? cursor_uleb128(body) : 0);
    entry->common_program = *body;
    return read_augmentation(section, letters + entry->has_augmentation_data, data, entry) &&
           !body->failed;
}

bool cfi_entry_read(const struct cfi_section *section, uint64_t place, struct cfi_entry *entry)
{
    struct record record;
    *entry = (struct cfi_entry){.pointer_encoding = DW_EH_PE_absptr};
    if (!read_record(section, place, &record) || record.is_common ||
        !read_common(section, record.common_place, entry))
        return false;
    struct cursor *body = &record.body;
    entry->start = cfi_read_pointer(body, entry->pointer_encoding, section);
    entry->size = read_format(body, entry->pointer_encoding, section->word_size);
    if (entry->has_augmentation_data)
        cursor_take(body, cursor_uleb128(body));
    entry->program = *body;
    return !body->failed;
}

bool cfi_entry_skip(const struct cfi_section *section, uint64_t place, uint64_t *next)
{
    struct record record;
    bool found = read_record(section, place, &record);
    *next = record.next_place;
    return found;
}

bool cfi_index_read(const struct cfi_section *header, struct cfi_index *index)
{
    struct bytes bytes = header->region.bytes;
    struct cursor cursor = cursor_make(bytes.data, bytes.size, header->swap);
    uint8_t version = cursor_u8(&cursor);
    uint8_t section_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t index_encoding = cursor_u8(&cursor);
    *index = (struct cfi_index){.base = header->region.address, .swap = header->swap};
    index->section_address = cfi_read_pointer(&cursor, section_encoding, header);
    if (cursor.failed || version != 1)
        return false;
    uint64_t count = read_format(&cursor, count_encoding, header->word_size);
    index->rows = cursor_take_array(&cursor, count, CFI_INDEX_ROW_SIZE);
    if (!cursor.failed && index_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4))
        index->count = count;
    return true;
}

static int compare_index_entries(const void *left, const void *right)
{
    const struct cfi_index_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->place, b->place);
}

void cfi_entries_list(const struct cfi_section *section, cfi_entry_list *entries)
{
    for (uint64_t place = 0, next; cfi_entry_skip(section, place, &next); place = next) {
        struct cfi_entry entry;
        /* A function that the linker dropped keeps its entry, at address 0. */
        if (cfi_entry_read(section, place, &entry) && entry.start && entry.size)
            vector_push(entries, (struct cfi_index_entry){entry.start, place});
    }
    vector_sort(entries, compare_index_entries);
}
