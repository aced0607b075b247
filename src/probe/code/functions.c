#include "probe/code/functions.h"

#include "base/file.h"
#include "base/parse.h"
#include "base/search.h"
#include "host/kallsyms_lines.h"
#include "image/demangle/demangle.h"
#include "image/elf/elf_symbols.h"
#include "image/go/go_table.h"
#include "probe/code/names.h"

#define LARGEST_KALLSYMS ((size_t)512 << 20)

static const struct {
    const char *suffix;
    bool is_copy, is_fragment;
} compiler_suffixes[] = {
    {".cold", .is_fragment = true},
    {".part.", .is_copy = true, .is_fragment = true},
    {".constprop.", .is_copy = true},
    {".isra.", .is_copy = true},
    {".lto_priv."},
    {".llvm."},
    {".localalias"},
    {"@"},
};

void probe_functions_deinit(struct probe_functions *functions)
{
    vector_deinit(&functions->list);
    arena_deinit(&functions->arena);
}

/* Text that every matching symbol holds, mangled or not. It spares demangling the rest. */
static char *required_text(const char *pattern)
{
    if (!pattern || strpbrk(pattern, "*?[<( ") || strstr(pattern, "operator") ||
        after_prefix(pattern, "std::"))
        return xstrdup("");
    const char *end = pattern + strlen(pattern), *start = end;
    while (start > pattern && is_word_character(start[-1]))
        start--;
    return xstrdup(start);
}

static void offer(struct probe_functions *functions, struct probe_function function,
                  const char *pattern)
{
    size_t length = strlen(function.symbol);
    for (size_t i = 0; i < ARRAY_SIZE(compiler_suffixes); i++) {
        const char *found = strstr(function.symbol, compiler_suffixes[i].suffix);
        if (found) {
            length = MIN(length, (size_t)(found - function.symbol));
            function.is_copy |= compiler_suffixes[i].is_copy;
            function.is_fragment |= compiler_suffixes[i].is_fragment;
        }
    }
    AUTO_FREE char *plain = xstrndup(function.symbol, length);
    AUTO_FREE char *demangled = demangle(plain);
    const char *name = demangled ? demangled : plain;
    if (pattern && !probe_name_matches(pattern, name) && !probe_name_matches(pattern, plain) &&
        strcmp(pattern, function.symbol) != 0)
        return;
    function.name = arena_string(&functions->arena, name);
    function.symbol = arena_string(&functions->arena, function.symbol);
    if (function.module)
        function.module = arena_string(&functions->arena, function.module);
    vector_push(&functions->list, function);
}

static void add_table(struct probe_functions *functions, const struct elf_file *file, uint32_t type,
                      const char *pattern)
{
    const struct elf_section *table = elf_section_of_type(file, type);
    if (!table)
        return;
    AUTO_FREE char *required = required_text(pattern);
    struct bytes names = elf_linked_strings(file, table);
    struct elf_symbol symbol;
    for (uint64_t i = 0; elf_symbol_at(file, table, i, &symbol); i++) {
        int kind = ELF64_ST_TYPE(symbol.information);
        if ((kind != STT_FUNC && kind != STT_GNU_IFUNC) || symbol.section == SHN_UNDEF ||
            !symbol.name || symbol.name >= names.size)
            continue;
        const char *name = (const char *)names.data + symbol.name;
        if (strstr(name, required))
            offer(functions,
                  (struct probe_function){name, .address = symbol.value, .size = symbol.size,
                                          .is_indirect = kind == STT_GNU_IFUNC},
                  pattern);
    }
}

void probe_functions_add_go(struct probe_functions *functions, const struct elf_file *file,
                            const char *pattern)
{
    AUTO_FREE char *required = required_text(pattern);
    struct go_table table;
    go_table_init(&table, file);
    for (uint32_t i = 0; i < table.count; i++) {
        struct go_function function;
        if (go_table_function(&table, i, &function) && strstr(function.name, required))
            offer(functions,
                  (struct probe_function){function.name, .address = function.start,
                                          .size = function.size},
                  pattern);
    }
}

void probe_functions_add_elf(struct probe_functions *functions, const struct elf_file *file,
                             const char *pattern)
{
    add_table(functions, file, SHT_SYMTAB, pattern);
    add_table(functions, file, SHT_DYNSYM, pattern);
}

static void offer_kernel_line(struct probe_functions *functions, const struct kallsyms_line *line,
                              const char *module, const char *pattern)
{
    size_t bracketed = cursor_left(&line->module);
    AUTO_FREE char *symbol = xstrndup((const char *)line->name.at, cursor_left(&line->name));
    AUTO_FREE char *owner =
        bracketed >= 2 ? xstrndup((const char *)line->module.at + 1, bracketed - 2) : NULL;
    /* __pfx_ names the padding before a function. */
    if (!after_prefix(symbol, "__pfx_") && (!module || (owner && !strcmp(module, owner))))
        offer(functions, (struct probe_function){symbol, .module = owner, .address = line->address},
              pattern);
}

struct error *probe_functions_add_kernel(struct probe_functions *functions, const char *module,
                                         const char *pattern)
{
    AUTO_FREE char *contents = NULL, *required = required_text(pattern);
    size_t size;
    TRY(file_read(RUNNING_KALLSYMS, LARGEST_KALLSYMS, &contents, &size));
    struct cursor text = cursor_make(contents, size, false);
    for (struct kallsyms_line line; kallsyms_next_line(&text, &line);) {
        if (kallsyms_line_is_code(&line) &&
            memmem(line.name.at, cursor_left(&line.name), required, strlen(required)))
            offer_kernel_line(functions, &line, module, pattern);
    }
    return NULL;
}

static int compare_functions(const void *left, const void *right)
{
    const struct probe_function *a = left, *b = right;
    if (a->address != b->address)
        return COMPARE(a->address, b->address);
    size_t a_marks = strspn(a->symbol, "_"), b_marks = strspn(b->symbol, "_");
    return a_marks != b_marks ? COMPARE(a_marks, b_marks) : strcmp(a->symbol, b->symbol);
}

void probe_functions_select(struct probe_functions *functions, const char *pattern)
{
    vector_sort(&functions->list, compare_functions);
    size_t kept = 0;
    vector_for_each (function, &functions->list) {
        bool repeated = kept && function->address &&
                        function->address == functions->list.items[kept - 1].address;
        if (!repeated && (!function->is_fragment || !pattern || !strcmp(pattern, function->symbol)))
            functions->list.items[kept++] = *function;
    }
    functions->list.count = kept;
}

const struct probe_function *probe_functions_at(const struct probe_functions *functions,
                                                uint64_t address)
{
    size_t rank =
        COUNT_LEADING(i, functions->list.count, functions->list.items[i].address <= address);
    const struct probe_function *function = rank ? &functions->list.items[rank - 1] : NULL;
    return function && (!function->size || address - function->address < function->size) ? function
                                                                                         : NULL;
}
