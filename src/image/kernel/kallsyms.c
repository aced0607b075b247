#include "image/kernel/kallsyms.h"

#include "host/kallsyms_lines.h"

#define TYPICAL_LINE_LENGTH 40
#define MOST_MODULES 16384
/* kallsyms has no sizes. No function is this long, so a longer gap is no function's. */
#define MOST_SYMBOL_SIZE (1 << 20)

static struct kallsyms_module *module_named(struct kallsyms *kallsyms, struct cursor name)
{
    uint32_t id;
    if (interner_find(&kallsyms->module_names, name.at, cursor_left(&name), &id))
        return kallsyms->modules.items[id];
    if (kallsyms->modules.count == MOST_MODULES)
        return NULL;
    interner_add(&kallsyms->module_names, name.at, cursor_left(&name));
    struct kallsyms_module *module = NEW(struct kallsyms_module);
    module->symbols.no_demangle = kallsyms->kernel.no_demangle;
    vector_push(&kallsyms->modules, module);
    return module;
}

static void add_line(struct kallsyms *kallsyms, const struct kallsyms_line *line)
{
    uint64_t address = line->address;
    bool is_code = kallsyms_line_is_code(line);
    if (!address || *line->name.at == '$' || (!is_code && line->type != 'd' && line->type != 'b'))
        return;
    struct symbol_table *table = &kallsyms->kernel;
    if (cursor_left(&line->module)) {
        struct kallsyms_module *module = module_named(kallsyms, line->module);
        if (!module)
            return;
        if (is_code && (!module->load_address || address < module->load_address))
            module->load_address = address & ~(KALLSYMS_PAGE - 1);
        if (!module->lines.data)
            module->lines.data = line->whole.data;
        module->lines.size = (size_t)(line->whole.data + line->whole.size - module->lines.data);
        table = &module->symbols;
    }
    symbol_table_add(table, address, MOST_SYMBOL_SIZE, (const char *)line->name.at,
                     SYMBOL_UNSIZED | SYMBOL_IN_LINE);
}

static void finish_table(struct symbol_table *table)
{
    symbol_table_finish(table);
    if (table->entries.count) {
        struct symbol_entry *last = vector_last(&table->entries);
        last->size = (uint32_t)(align_up(last->start, KALLSYMS_PAGE) + KALLSYMS_PAGE - last->start);
    }
}

struct kallsyms *kallsyms_create(struct mapped_file contents, bool no_demangle)
{
    struct kallsyms *kallsyms = NEW(struct kallsyms);
    kallsyms->contents = contents;
    kallsyms->kernel.no_demangle = no_demangle;
    vector_reserve(&kallsyms->kernel.entries,
                   MIN(contents.bytes.size / TYPICAL_LINE_LENGTH, MOST_SYMBOLS));
    struct cursor text = cursor_make(contents.bytes.data, contents.bytes.size, false);
    for (struct kallsyms_line line; kallsyms_next_line(&text, &line);)
        add_line(kallsyms, &line);
    finish_table(&kallsyms->kernel);
    vector_for_each (module, &kallsyms->modules)
        finish_table(&(*module)->symbols);
    return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
    if (!kallsyms)
        return;
    vector_for_each (module, &kallsyms->modules) {
        symbol_table_deinit(&(*module)->symbols);
        free(*module);
    }
    vector_deinit(&kallsyms->modules);
    interner_deinit(&kallsyms->module_names);
    symbol_table_deinit(&kallsyms->kernel);
    mapped_file_deinit(&kallsyms->contents);
    free(kallsyms);
}

struct kallsyms_module *kallsyms_module(const struct kallsyms *kallsyms, const char *name)
{
    uint32_t id;
    bool found = kallsyms && interner_find(&kallsyms->module_names, name, strlen(name), &id);
    return found ? kallsyms->modules.items[id] : NULL;
}
