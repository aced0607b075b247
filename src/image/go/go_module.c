#include "image/go/go_module.h"

#define LARGEST_HEADER 256

/* In words. */
enum {
    FIELD_TABLE = 0,
    FIELD_NAMES = 1,
    FIELD_TEXT = 22,
    FIELD_FIRST_LATE = 36,
    FIELD_COUNT = FIELD_FIRST_LATE + GO_LATE_FIELDS,
    HEADER_NAMES = 3, /* after the first eight bytes */
};

static const struct elf_section *section_with_record(const struct elf_file *file)
{
    return elf_section_named(file, ".go.module") ?: elf_section_named(file, ".noptrdata");
}

/* Some linkers leave a pointer zero in the file, and its value in a relocation without a symbol. */
static void relocate(const struct elf_file *file, uint64_t address, uint64_t *words, size_t count)
{
    const struct elf_section *section =
        elf_section_named(file, ".rela.dyn") ?: elf_section_named(file, ".rela");
    if (!section || !file->wide)
        return;
    for (struct cursor list = elf_cursor(file, section->bytes); cursor_left(&list);) {
        uint64_t index = (cursor_u64(&list) - address) / sizeof *words;
        uint64_t information = cursor_u64(&list), addend = cursor_u64(&list);
        if (index < count && !ELF64_R_SYM(information))
            words[index] = addend;
    }
}

/* The record starts with pointers to the table's header, and to the names that follow that. */
static bool is_record(const struct elf_file *file, const uint64_t *fields)
{
    uint64_t distance = fields[FIELD_NAMES] - fields[FIELD_TABLE];
    if (!distance || distance > LARGEST_HEADER)
        return false;
    struct cursor header = elf_cursor(file, elf_bytes_at_address(file, fields[FIELD_TABLE]));
    uint32_t magic = cursor_u32(&header);
    cursor_u32(&header);
    cursor_take_array(&header, HEADER_NAMES, file->wide ? 8 : 4);
    return (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20) &&
           elf_word(file, &header) == distance;
}

bool go_module_find(const struct elf_file *file, struct go_module *module)
{
    const struct elf_section *section = section_with_record(file);
    if (!section)
        return false;
    struct cursor data = elf_cursor(file, section->bytes);
    size_t count = section->bytes.size / (file->wide ? 8 : 4);
    AUTO_FREE uint64_t *words = xcalloc(count + FIELD_COUNT, sizeof *words);
    for (size_t i = 0; i < count; i++)
        words[i] = elf_word(file, &data);
    relocate(file, section->address, words, count);
    for (const uint64_t *fields = words; fields < words + count; fields++) {
        if (is_record(file, fields)) {
            *module = (struct go_module){.table = fields[FIELD_TABLE], .text = fields[FIELD_TEXT]};
            memcpy(module->late_fields, fields + FIELD_FIRST_LATE, sizeof module->late_fields);
            return true;
        }
    }
    return false;
}
