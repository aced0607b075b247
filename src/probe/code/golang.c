#include "probe/code/golang.h"

#include "base/parse.h"
#include "image/go/go_table.h"

bool golang_built(const struct elf_file *file)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".go.buildinfo",
                                           ".note.go.buildid"};
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        if (elf_section_named(file, sections[i]))
            return true;
    }
    return false;
}

bool golang_has_function_at(struct probe_binary *binary, uint64_t address)
{
    struct symbol symbol;
    if (!golang_built(binary->file) || !probe_binary_symbol_at(binary, address, &symbol))
        return false;
    /* A name in C has a dot only before a compiler's suffix. */
    return strchr(symbol.name, '.') && !strstr(symbol.name, ".cold") &&
           !strstr(symbol.name, ".part.") && !strstr(symbol.name, ".isra.") &&
           !strstr(symbol.name, ".constprop.");
}

/* From Go 1.17 on, the functions that keep to the older convention are named for it. A stripped
 * program lacks those names, and any assembly or wrapper in it may be such a function. */
static bool passes_in_registers(struct probe_binary *binary, uint64_t address)
{
    struct symbol symbol;
    CLEANUP(probe_functions_deinit) struct probe_functions older = {0};
    probe_binary_functions(binary, "runtime.goexit.abi0", &older);
    struct go_table table;
    if (!older.list.count)
        return go_table_init(&table, binary->file) && go_table_is_from_source(&table, address);
    return probe_binary_symbol_at(binary, address, &symbol) && !ends_with(symbol.name, ".abi0");
}

const char *golang_goroutine_register(struct probe_binary *binary, uint64_t address)
{
    if (binary->file->machine == EM_AARCH64)
        return "%x28";
    return binary->file->machine == EM_X86_64 && passes_in_registers(binary, address) ? "%r14"
                                                                                      : NULL;
}
