/* Names PLT stubs by the slot that each jumps through, which holds for every linker's layout.
 * Counting stubs in the order of the relocations does not. */
#include "base/table.h"
#include "image/elf/elf_symbols.h"

struct plt {
    const struct elf_file *file;
    const struct plt_architecture *architecture;
    struct symbol_table *table;
    u64_table names_by_slot;
};

struct plt_architecture {
    uint16_t machine;
    uint32_t jump_slot, global_data, indirect; /* relocation types */
    void (*add_stubs)(struct plt *plt, const struct elf_section *section);
};

static void add_stub(struct plt *plt, uint64_t address, uint64_t size, uint64_t slot)
{
    const struct u64_entry *name = u64_table_find(&plt->names_by_slot, slot);
    if (name && name->pointer)
        symbol_table_add(plt->table, address, size, name->pointer, SYMBOL_PLT | SYMBOL_GLOBAL);
}

static uint64_t i386_table_address(const struct elf_file *file)
{
    const struct elf_section *table = elf_section_named(file, ".got.plt");
    if (!table)
        table = elf_section_named(file, ".got");
    return table ? table->address : 0;
}

/* [endbr] [bnd] jmp *slot */
static void add_x86_stubs(struct plt *plt, const struct elf_section *section)
{
    const uint8_t *code = section->bytes.data;
    bool is_i386 = plt->file->machine == EM_386;
    uint64_t table = is_i386 ? i386_table_address(plt->file) : 0;
    bool is_short = section->bytes.size >= 8 && code[0] == 0xff && code[6] == 0x66;
    size_t step = is_short ? 8 : 16;
    for (size_t start = 0; start + step <= section->bytes.size; start += step) {
        size_t at = start + (code[start] == 0xf3 ? 4 : 0);
        at += code[at] == 0xf2;
        if (at + 6 > start + step || code[at] != 0xff)
            continue;
        uint64_t slot = (uint64_t)(int32_t)load_u32(code + at + 2, plt->file->swap);
        if (code[at + 1] == 0x25)
            slot = is_i386 ? (uint32_t)slot : slot + section->address + at + 6;
        else if (code[at + 1] == 0xa3 && is_i386)
            slot += table;
        else
            continue;
        add_stub(plt, section->address + start, step, slot);
    }
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset]; add; [autia1716]; br x17 */
static void add_arm64_stubs(struct plt *plt, const struct elf_section *section)
{
    const uint32_t landing_pad = 0xd503245f, branch = 0xd61f0220;
    const uint8_t *code = section->bytes.data;
    bool swap = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__; /* code is always little-endian */
    for (size_t at = 0; at + 16 <= section->bytes.size; at += 4) {
        uint32_t page = load_u32(code + at, swap), load = load_u32(code + at + 4, swap);
        if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
            continue;
        uint64_t pages = (page >> 5 & 0x7ffff) << 2 | (page >> 29 & 3);
        pages -= pages & 1 << 20 ? 1 << 21 : 0;
        uint64_t slot = ((section->address + at) & ~UINT64_C(0xfff)) + (pages << 12) +
                        (uint64_t)(load >> 10 & 0xfff) * 8;
        size_t before = at && load_u32(code + at - 4, swap) == landing_pad ? 4 : 0;
        size_t size = load_u32(code + at + 12, swap) == branch ? 16 : 20;
        add_stub(plt, section->address + at - before, before + size, slot);
    }
}

static const struct plt_architecture architectures[] = {
    {EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, add_x86_stubs},
    {EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE, add_x86_stubs},
    {EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_IRELATIVE, add_arm64_stubs},
};

static void read_relocations(struct plt *plt, const struct elf_section *section,
                             u64_table *slots_by_resolver)
{
    const struct elf_file *file = plt->file;
    const struct plt_architecture *architecture = plt->architecture;
    const struct elf_section *symbols =
        &file->sections.items[section->link < file->sections.count ? section->link : 0];
    struct bytes names = elf_linked_strings(file, symbols);
    for (struct cursor cursor = elf_cursor(file, section->bytes); cursor_left(&cursor);) {
        uint64_t slot = elf_word(file, &cursor), information = elf_word(file, &cursor);
        uint64_t addend = section->type == SHT_RELA ? elf_word(file, &cursor) : 0;
        uint32_t type = file->wide ? ELF64_R_TYPE(information) : ELF32_R_TYPE(information);
        uint64_t index = file->wide ? ELF64_R_SYM(information) : ELF32_R_SYM(information);
        struct elf_symbol symbol;
        if (type == architecture->indirect && addend)
            u64_table_get(slots_by_resolver, addend)->value = slot;
        else if ((type == architecture->jump_slot || type == architecture->global_data) &&
                 elf_symbol_at(file, symbols, index, &symbol) && symbol.name &&
                 symbol.name < names.size)
            u64_table_get(&plt->names_by_slot, slot)->pointer = (void *)(names.data + symbol.name);
    }
}

static void name_indirect_slots(struct plt *plt, const u64_table *slots_by_resolver)
{
    vector_for_each (entry, &plt->table->entries) {
        const struct u64_entry *slot = u64_table_find(slots_by_resolver, entry->start);
        if (!slot)
            continue;
        struct u64_entry *name = u64_table_get(&plt->names_by_slot, slot->value);
        if (!name->pointer || (entry->flags & (SYMBOL_GLOBAL | SYMBOL_WEAK) &&
                               strspn(entry->name, "_") <= strspn(name->pointer, "_")))
            name->pointer = (void *)entry->name;
    }
}

void elf_add_plt_symbols(const struct elf_file *file, struct symbol_table *table)
{
    static const char *const relocations[] = {".rela.plt", ".rel.plt", ".rela.dyn", ".rel.dyn"};
    static const char *const stubs[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    struct plt plt = {.file = file, .table = table};
    for (size_t i = 0; file && i < ARRAY_SIZE(architectures); i++) {
        if (architectures[i].machine == file->machine)
            plt.architecture = &architectures[i];
    }
    if (!plt.architecture)
        return;
    /* The general relocations are many, and only .plt.got and lld's .iplt jump through theirs. */
    bool general = elf_section_named(file, ".plt.got") || elf_section_named(file, ".iplt");
    AUTO_TABLE u64_table slots_by_resolver = {0};
    for (size_t i = 0; i < (general ? ARRAY_SIZE(relocations) : 2); i++) {
        const struct elf_section *section = elf_section_named(file, relocations[i]);
        if (section)
            read_relocations(&plt, section, &slots_by_resolver);
    }
    if (slots_by_resolver.count)
        name_indirect_slots(&plt, &slots_by_resolver);
    for (size_t i = 0; i < ARRAY_SIZE(stubs); i++) {
        const struct elf_section *section = elf_section_named(file, stubs[i]);
        if (section)
            plt.architecture->add_stubs(&plt, section);
    }
    table_deinit(&plt.names_by_slot);
}
