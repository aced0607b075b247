/* The input is both an ELF file and a copy of kallsyms. */
#include "fuzz.h"
#include "image/elf/decompress.h"
#include "image/elf/elf_symbols.h"
#include "image/elf/function_ranges.h"
#include "image/go/go_table.h"
#include "image/kernel/kallsyms.h"
#include "runtime/runtime.h"

#define MOST_PROBES 64
#define MOST_UNPACKED (1 << 20)

static void probe(struct symbol_table *table, struct function_ranges *ranges)
{
    for (size_t i = 0; i < MIN(table->entries.count, MOST_PROBES); i++) {
        uint64_t address = table->entries.items[i].start + i % 2;
        struct symbol symbol;
        struct interval range;
        const char *name;
        if (symbol_table_find(table, address, &symbol, NULL))
            FUZZ_REQUIRE(address - symbol.start < symbol.end - symbol.start && symbol.name);
        if (ranges && function_ranges_find(ranges, address, &range, &name))
            FUZZ_REQUIRE(interval_holds(range, address));
    }
}

static void unpack_sections(const struct elf_file *file)
{
    for (size_t i = 0; i < MIN(file->sections.count, MOST_PROBES); i++) {
        struct packed_section packed;
        if (!packed_section_of(file, &file->sections.items[i], &packed) ||
            packed.size > MOST_UNPACKED)
            continue;
        AUTO_FREE uint8_t *output = xmalloc(packed.size + 1);
        packed_section_unpack(&packed, output);
    }
}

static void read_go_table(const struct elf_file *file, struct symbol_table *symbols)
{
    struct go_table table;
    go_table_init(&table, file);
    go_table_add_symbols(&table, symbols);
    for (uint32_t i = 0; i < MIN(table.count, MOST_PROBES); i++) {
        struct go_function function;
        struct source_frame frames[4];
        if (!go_table_function(&table, i, &function))
            continue;
        uint64_t address = function.start + function.size / 2;
        size_t count = go_table_frames(&table, address, true, frames, ARRAY_SIZE(frames));
        FUZZ_REQUIRE(count <= ARRAY_SIZE(frames) && (!count || !frames[count - 1].function));
        for (size_t j = 0; j + 1 < count; j++)
            FUZZ_REQUIRE(strlen(frames[j].function) > 0);
        go_table_frame_layout(&table, address, &(struct go_frame){0});
        go_table_is_from_source(&table, address);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mapped_file contents = {{data, size}};
    CLEANUP(kallsyms_destroyp) struct kallsyms *kallsyms = kallsyms_create(contents, false);
    probe(&kallsyms->kernel, NULL);
    vector_for_each (module, &kallsyms->modules)
        probe(&(*module)->symbols, NULL);

    CLEANUP(elf_file_destroyp) struct elf_file *file = elf_file_create(contents);
    if (!file)
        return 0;
    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
    elf_add_symbols(file, SHT_SYMTAB, &table);
    elf_add_symbols(file, SHT_DYNSYM, &table);
    elf_add_plt_symbols(file, &table);
    read_go_table(file, &table);
    symbol_table_finish(&table);
    struct function_ranges *ranges = function_ranges_create(file, "input");
    probe(&table, ranges);
    function_ranges_destroy(ranges);
    unpack_sections(file);
    runtime_binary_destroy(runtime_binary_recognise(file));
    elf_make_stand_in(file);
    return 0;
}
