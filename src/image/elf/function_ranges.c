#include "image/elf/function_ranges.h"

#include <dwarf.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/search.h"

#define TABLE_ROW_SIZE 8
#define TABLE_ENCODING (DW_EH_PE_datarel | DW_EH_PE_sdata4)

struct function_ranges {
    const struct elf_file *file;
    const char *image_name;
    uint64_t header_address;
    const uint8_t *rows; /* sorted pairs: a function, and its description in .eh_frame */
    size_t count;
    const char *_Atomic *names;
    struct arena arena;
    pthread_mutex_t lock;
};

/* Without the base that the upper half of `encoding` asks for. */
static uint64_t read_encoded(const struct elf_file *file, struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 7) {
    case DW_EH_PE_absptr:
        return elf_word(file, cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_udata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

struct function_ranges *function_ranges_create(const struct elf_file *file, const char *image_name)
{
    for (size_t i = 0; file && i < file->segments.count; i++) {
        const struct elf_segment *segment = &file->segments.items[i];
        if (segment->type != PT_GNU_EH_FRAME)
            continue;
        struct cursor cursor = elf_cursor(file, elf_bytes_at_address(file, segment->address));
        const uint8_t *header = cursor_take(&cursor, 4);
        if (!header || header[0] != 1 || header[3] != TABLE_ENCODING)
            return NULL;
        read_encoded(file, &cursor, header[1]);
        uint64_t count = read_encoded(file, &cursor, header[2]);
        const uint8_t *rows = cursor_take_array(&cursor, count, TABLE_ROW_SIZE);
        if (cursor.failed || !count)
            return NULL;
        struct function_ranges *ranges = NEW(struct function_ranges);
        *ranges = (struct function_ranges){file, image_name, segment->address, rows, count};
        ranges->names = xcalloc(count, sizeof *ranges->names);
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

static uint64_t row_address(const struct function_ranges *ranges, size_t row, size_t column)
{
    uint32_t value = load_u32(ranges->rows + row * TABLE_ROW_SIZE + column * 4, ranges->file->swap);
    return ranges->header_address + (uint64_t)(int32_t)value;
}

static void skip_leb128(struct cursor *cursor)
{
    while (cursor_u8(cursor) & 0x80)
        continue;
}

/* How the descriptions that share the common entry at `address` write addresses. */
static uint8_t address_encoding(const struct elf_file *file, uint64_t address)
{
    struct cursor cursor = elf_cursor(file, elf_bytes_at_address(file, address));
    cursor = cursor_split(&cursor, cursor_u32(&cursor));
    cursor_take(&cursor, 5);
    const char *augmentation = cursor_string(&cursor);
    if (augmentation[0] != 'z')
        return DW_EH_PE_absptr;
    /* The two alignments, the return column and the length of what follows. */
    for (int i = 0; i < 4; i++)
        skip_leb128(&cursor);
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&cursor);
        if (*letter == 'P')
            read_encoded(file, &cursor, cursor_u8(&cursor));
        else if (*letter == 'L')
            cursor_u8(&cursor);
    }
    return DW_EH_PE_absptr;
}

static uint64_t function_size(const struct elf_file *file, uint64_t description)
{
    struct cursor cursor = elf_cursor(file, elf_bytes_at_address(file, description));
    cursor = cursor_split(&cursor, cursor_u32(&cursor));
    uint8_t encoding = address_encoding(file, description + 4 - cursor_u32(&cursor));
    read_encoded(file, &cursor, encoding);
    return read_encoded(file, &cursor, encoding);
}

static const char *name_of(struct function_ranges *ranges, size_t row)
{
    const char *name = atomic_load_explicit(&ranges->names[row], memory_order_acquire);
    if (name)
        return name;
    pthread_mutex_lock(&ranges->lock);
    if (!ranges->names[row])
        ranges->names[row] = arena_printf(&ranges->arena, "%s+0x%" PRIx64, ranges->image_name,
                                          row_address(ranges, row, 0));
    pthread_mutex_unlock(&ranges->lock);
    return ranges->names[row];
}

bool function_ranges_find(struct function_ranges *ranges, uint64_t address, struct interval *range,
                          const char **name)
{
    size_t rank = COUNT_LEADING(i, ranges->count, row_address(ranges, i, 0) <= address);
    size_t row = rank ? rank - 1 : 0;
    range->from = row_address(ranges, row, 0);
    range->until = range->from + function_size(ranges->file, row_address(ranges, row, 1));
    if (!interval_holds(*range, address))
        return false;
    *name = name_of(ranges, row);
    return true;
}
