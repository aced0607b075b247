#include "image/elf/relocation.h"

#include "image/elf/elf_symbols.h"

/* For code that is not laid out, such as .init.text: far above any that is. */
#define NOWHERE (UINT64_C(1) << 40)

/* The bytes that a relocation writes; 0 for one that no frame depends on, and -1 if unknown. */
static int width_of(uint16_t machine, uint32_t type)
{
    static const struct {
        uint16_t machine;
        uint32_t type;
        int width;
    } kinds[] = {
        {EM_X86_64, R_X86_64_64, 8},       {EM_X86_64, R_X86_64_32, 4},
        {EM_X86_64, R_X86_64_NONE, 0},     {EM_X86_64, R_X86_64_DTPOFF32, 0},
        {EM_X86_64, R_X86_64_DTPOFF64, 0}, {EM_AARCH64, R_AARCH64_ABS64, 8},
        {EM_AARCH64, R_AARCH64_ABS32, 4},  {EM_AARCH64, R_AARCH64_NONE, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (kinds[i].machine == machine && kinds[i].type == type)
            return kinds[i].width;
    }
    return -1;
}

static uint64_t address_of(const struct elf_file *file, const struct elf_section *symbols,
                           uint64_t index)
{
    struct elf_symbol symbol;
    if (!elf_symbol_at(file, symbols, index, &symbol) || symbol.section >= file->sections.count)
        return NOWHERE;
    const struct elf_section *section = &file->sections.items[symbol.section];
    bool is_dropped = section->flags & SHF_EXECINSTR && !(section->flags & SHF_ALLOC);
    return symbol.value + (is_dropped ? NOWHERE : section->address);
}

static bool apply(const struct elf_file *file, const struct elf_section *relocations,
                  uint8_t *contents, size_t size)
{
    const struct elf_section *symbols = elf_section_of_type(file, SHT_SYMTAB);
    if (!symbols || !file->wide || relocations->type != SHT_RELA)
        return false;
    for (struct cursor cursor = elf_cursor(file, relocations->bytes); cursor_left(&cursor);) {
        uint64_t place = cursor_u64(&cursor), information = cursor_u64(&cursor);
        uint64_t value = address_of(file, symbols, ELF64_R_SYM(information)) + cursor_u64(&cursor);
        int width = width_of(file->machine, ELF64_R_TYPE(information));
        if (width < 0 || place > size || (size_t)width > size - place)
            return false;
        uint64_t wide = load_u64(&value, file->swap);
        uint32_t narrow = load_u32(&(uint32_t){(uint32_t)value}, file->swap);
        memcpy(contents + place, width == 8 ? (void *)&wide : &narrow, (size_t)width);
    }
    return true;
}

bool elf_relocate(const struct elf_file *file, const struct elf_section *section, uint8_t *contents,
                  size_t size)
{
    vector_for_each (other, &file->sections) {
        if ((other->type == SHT_RELA || other->type == SHT_REL) &&
            other->info == (size_t)(section - file->sections.items))
            return apply(file, other, contents, size);
    }
    return true;
}
