#include "image/elf/elf_symbols.h"

static size_t symbol_size(const struct elf_file *file)
{
    return file->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static ALWAYS_INLINE struct elf_symbol decode_symbol(const struct elf_file *file, const uint8_t *at)
{
    bool swap = file->swap;
    if (file->wide)
        return (struct elf_symbol){
            load_u32(at, swap),     at[4], at[5], load_u16(at + 6, swap), load_u64(at + 8, swap),
            load_u64(at + 16, swap)};
    return (struct elf_symbol){
        load_u32(at, swap),    at[12], at[13], load_u16(at + 14, swap), load_u32(at + 4, swap),
        load_u32(at + 8, swap)};
}

bool elf_symbol_at(const struct elf_file *file, const struct elf_section *table, uint64_t index,
                   struct elf_symbol *symbol)
{
    if (index >= table->bytes.size / symbol_size(file))
        return false;
    *symbol = decode_symbol(file, table->bytes.data + index * symbol_size(file));
    return true;
}

/* The first symbol of the name's bucket in a GNU hash table, or 0. `chain` starts at its hash. */
static uint32_t first_in_bucket(const struct elf_file *file, const struct elf_section *table,
                                const char *name, struct cursor *chain)
{
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (uint8_t)*at;
    *chain = elf_cursor(file, table->bytes);
    uint32_t buckets = cursor_u32(chain), first_hashed = cursor_u32(chain);
    uint64_t filter_words = cursor_u32(chain);
    cursor_take(chain, sizeof(uint32_t) + filter_words * (file->wide ? 8 : 4));
    const uint8_t *heads = cursor_take_array(chain, buckets, sizeof(uint32_t));
    uint32_t first =
        heads && buckets ? load_u32(heads + sizeof(uint32_t) * (hash % buckets), file->swap) : 0;
    return cursor_take_array(chain, first - first_hashed, sizeof(uint32_t)) ? first : 0;
}

bool elf_find_export(const struct elf_file *file, const char *name, struct elf_symbol *symbol)
{
    const struct elf_section *table = elf_section_of_type(file, SHT_DYNSYM),
                             *hashes = elf_section_of_type(file, SHT_GNU_HASH);
    if (!table)
        return false;
    struct bytes names = elf_linked_strings(file, table);
    struct cursor chain = {0};
    for (uint64_t index = hashes ? first_in_bucket(file, hashes, name, &chain) : 1;
         index && elf_symbol_at(file, table, index, symbol); index++) {
        if (symbol->section != SHN_UNDEF && symbol->name < names.size &&
            !strcmp((const char *)names.data + symbol->name, name))
            return true;
        if (hashes && (cursor_u32(&chain) & 1 || chain.failed))
            break;
    }
    return false;
}

static bool is_wanted_label(const struct elf_symbol *symbol, const struct elf_section *section,
                            const char *name)
{
    int visibility = ELF64_ST_VISIBILITY(symbol->visibility);
    /* Arm and RISC-V mark the borders of code and data with $x, $d and the like. */
    return visibility != STV_HIDDEN && visibility != STV_INTERNAL && name[0] != '$' &&
           (strstr(section->name, "text") || strstr(section->name, "data"));
}

static unsigned binding_flags(const struct elf_symbol *symbol)
{
    int binding = ELF64_ST_BIND(symbol->information);
    return binding == STB_GLOBAL ? SYMBOL_GLOBAL : binding == STB_WEAK ? SYMBOL_WEAK : 0;
}

static void add_symbol(const struct elf_file *file, struct elf_symbol symbol, const char *name,
                       struct symbol_table *table)
{
    const struct elf_section *section = &file->sections.items[symbol.section];
    int type = ELF64_ST_TYPE(symbol.information);
    bool wanted = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT ||
                  (type == STT_NOTYPE && is_wanted_label(&symbol, section, name));
    if (!wanted || !(section->flags & SHF_ALLOC))
        return;
    if (file->type == ET_REL)
        symbol.value += section->address;
    if (file->machine == EM_ARM && type == STT_FUNC)
        symbol.value &= ~UINT64_C(1); /* the mark of Thumb code */
    unsigned flags = binding_flags(&symbol) | (type == STT_NOTYPE ? SYMBOL_LABEL : 0);
    if (!symbol.size) {
        uint64_t inside = symbol.value - section->address;
        symbol.size = inside < section->size ? section->size - inside : 0;
        flags |= SYMBOL_UNSIZED;
    }
    if (symbol.size)
        symbol_table_add(table, symbol.value, symbol.size, name, flags);
}

/* GNU ld, which leaves no mark, is the one linker that cannot fold identical code. */
static bool may_be_folded(const struct elf_file *file)
{
    const struct elf_section *comment = elf_section_named(file, ".comment");
    return elf_section_named(file, ".note.gnu.gold-version") ||
           (comment && (memmem(comment->bytes.data, comment->bytes.size, "LLD", 3) ||
                        memmem(comment->bytes.data, comment->bytes.size, "mold", 4)));
}

/* Without section headers, the dynamic segment still leads to what is exported. */
static void add_exported_symbols(const struct elf_file *file, struct symbol_table *table)
{
    struct interval range = elf_dynamic_symbols(file);
    struct elf_section symbols = {
        .bytes = bytes_slice(elf_bytes_at_address(file, range.from), 0, range.until - range.from)};
    struct bytes names = bytes_slice(elf_bytes_at_address(file, elf_dynamic_value(file, DT_STRTAB)),
                                     0, elf_dynamic_value(file, DT_STRSZ));
    if (!names.size || names.data[names.size - 1])
        return;
    table->strings = names;
    struct elf_symbol symbol;
    for (uint64_t i = 0; elf_symbol_at(file, &symbols, i, &symbol); i++) {
        int type = ELF64_ST_TYPE(symbol.information);
        if (symbol.name && symbol.name < names.size && symbol.section != SHN_UNDEF && symbol.size &&
            (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT))
            symbol_table_add(table, symbol.value, symbol.size,
                             (const char *)names.data + symbol.name, binding_flags(&symbol));
    }
}

void elf_add_symbols(const struct elf_file *file, uint32_t type, struct symbol_table *table)
{
    if (file && type == SHT_DYNSYM && !file->sections.count)
        add_exported_symbols(file, table);
    const struct elf_section *section = elf_section_of_type(file, type);
    if (!section)
        return;
    struct bytes names = elf_linked_strings(file, section);
    table->strings = table->strings.size ? table->strings : names;
    table->may_be_folded |= may_be_folded(file);
    size_t step = symbol_size(file), count = MIN(section->bytes.size / step, MOST_SYMBOLS);
    /* Room that stays unused costs nothing, and saves a copy when the file's other symbols follow.
     */
    vector_reserve(&table->entries,
                   table->entries.count + (table->entries.count ? count : 2 * count));
    for (size_t i = 0; i < count; i++) {
        struct elf_symbol symbol = decode_symbol(file, section->bytes.data + i * step);
        if (symbol.name && symbol.name < names.size && symbol.section != SHN_UNDEF &&
            symbol.section < file->sections.count)
            add_symbol(file, symbol, (const char *)names.data + symbol.name, table);
    }
}
