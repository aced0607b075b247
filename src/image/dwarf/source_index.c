#include "image/dwarf/source_index.h"

#include <dwarf.h>

#include "base/interner.h"
#include "image/demangle.h"
#include "image/dwarf/dwarf_file.h"
#include "image/range_index.h"

#define MOST_NESTING 256
#define NO_SCOPE UINT32_MAX

/* A function, or one place where a function was inlined. */
struct scope {
    Dwarf_Die entry;
    uint32_t caller; /* NO_SCOPE for a function */
    const char *name;
};

struct unit {
    Dwarf_Die entry;
    VECTOR(struct scope) scopes;
    /* Numbered outside in, so the highest number at an address is the innermost scope. */
    struct range_index ranges;
    VECTOR(uint32_t) range_scopes;
};

struct source_index {
    pthread_mutex_t lock;
    struct dwarf_file file;
    bool no_demangle;
    uint64_t lowest_code;

    struct range_index unit_ranges;
    VECTOR(uint64_t) range_units; /* the offset of each range's unit */
    bool has_all_units;
    u64_table units; /* by offset; a NULL pointer for one not yet walked */

    struct interner strings;
    u64_table paths; /* by the pointer that libdw gave */
};

/* Linkers leave the entries of discarded functions behind, at or near address 0. */
static bool is_real_code(const struct source_index *index, struct interval range)
{
    return range.from >= index->lowest_code && range.from < range.until;
}

static uint64_t find_lowest_code(const struct elf_file *file)
{
    uint64_t lowest = UINT64_MAX;
    vector_for_each (section, &file->sections) {
        if (section->flags & SHF_EXECINSTR)
            lowest = MIN(lowest, section->address);
    }
    return lowest;
}

static void add_unit_range(struct source_index *index, uint64_t offset, struct interval range)
{
    u64_table_get(&index->units, offset);
    if (!is_real_code(index, range))
        return;
    vector_push(&index->unit_ranges.ranges, range);
    vector_push(&index->range_units, offset);
}

static void add_listed_units(struct source_index *index)
{
    Dwarf_Aranges *list;
    size_t count;
    if (dwarf_getaranges(index->file.dwarf, &list, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (!dwarf_getarangeinfo(dwarf_onearange(list, i), &start, &size, &offset))
            add_unit_range(index, offset, (struct interval){start, start + size});
    }
}

/* clang lists none of its units in .debug_aranges. */
static void add_unlisted_units(struct source_index *index)
{
    index->has_all_units = true;
    size_t header_size;
    for (Dwarf_Off at = 0, next;
         !dwarf_nextcu(index->file.dwarf, at, &next, &header_size, NULL, NULL, NULL) && next > at;
         at = next) {
        Dwarf_Die entry;
        if (u64_table_find(&index->units, at + header_size) ||
            !dwarf_offdie(index->file.dwarf, at + header_size, &entry))
            continue;
        Dwarf_Addr base, from, until;
        for (ptrdiff_t step = 0; (step = dwarf_ranges(&entry, step, &base, &from, &until)) > 0;)
            add_unit_range(index, at + header_size, (struct interval){from, until});
    }
}

struct error *source_index_create(const struct elf_file *file, struct elf_file *shared,
                                  bool no_demangle, struct source_index **index)
{
    CLEANUP(source_index_destroyp) struct source_index *made = NEW(struct source_index);
    made->no_demangle = no_demangle;
    made->lowest_code = find_lowest_code(file);
    if (!shared && elf_section_named(file, ".gnu_debugaltlink"))
        return error_create("the file that dwz moved part of its DWARF to is missing; install "
                            "the whole debug package");
    TRY(dwarf_file_open(&made->file, file, shared, DWARF_FOR_FRAMES));
    add_listed_units(made);
    *index = TAKE(made);
    return NULL;
}

void source_index_destroy(struct source_index *index)
{
    if (!index)
        return;
    vector_for_each (entry, &index->units) {
        struct unit *unit = entry->pointer;
        if (!unit)
            continue;
        vector_deinit(&unit->scopes);
        range_index_deinit(&unit->ranges);
        vector_deinit(&unit->range_scopes);
        free(unit);
    }
    table_deinit(&index->units);
    table_deinit(&index->paths);
    range_index_deinit(&index->unit_ranges);
    vector_deinit(&index->range_units);
    interner_deinit(&index->strings);
    dwarf_file_deinit(&index->file);
    free(index);
}

/* NO_SCOPE if the entry has no code. */
static uint32_t add_scope(const struct source_index *index, struct unit *unit, Dwarf_Die *entry,
                          uint32_t caller)
{
    uint32_t number = (uint32_t)unit->scopes.count;
    size_t ranges_before = unit->range_scopes.count;
    struct interval range;
    Dwarf_Addr base;
    for (ptrdiff_t step = 0;
         (step = dwarf_ranges(entry, step, &base, &range.from, &range.until)) > 0;) {
        if (!is_real_code(index, range))
            continue;
        vector_push(&unit->ranges.ranges, range);
        vector_push(&unit->range_scopes, number);
    }
    if (unit->range_scopes.count == ranges_before)
        return NO_SCOPE;
    vector_push(&unit->scopes, (struct scope){*entry, caller});
    return number;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is limited.
static void walk(const struct source_index *index, struct unit *unit, Dwarf_Die *parent,
                 uint32_t scope, int depth)
{
    Dwarf_Die entry;
    if (depth == MOST_NESTING || dwarf_child(parent, &entry))
        return;
    do {
        uint32_t inner = scope;
        switch (dwarf_tag(&entry)) {
        case DW_TAG_subprogram:
            inner = add_scope(index, unit, &entry, NO_SCOPE);
            break;
        case DW_TAG_inlined_subroutine:
            if (scope == NO_SCOPE)
                continue;
            inner = add_scope(index, unit, &entry, scope);
            /* gcc can give a scope no code and yet give some to the scopes inside it. */
            if (inner == NO_SCOPE) {
                inner = (uint32_t)unit->scopes.count;
                vector_push(&unit->scopes, (struct scope){entry, scope});
            }
            break;
        case DW_TAG_lexical_block:
        case DW_TAG_try_block:
        case DW_TAG_catch_block:
        case DW_TAG_namespace:
        case DW_TAG_module:
        case DW_TAG_structure_type:
        case DW_TAG_class_type:
        case DW_TAG_union_type:
            break;
        default:
            continue;
        }
        walk(index, unit, &entry, inner, depth + 1);
    } while (!dwarf_siblingof(&entry, &entry));
}

static struct unit *load_unit(const struct source_index *index, uint64_t offset)
{
    struct unit *unit = NEW(struct unit);
    Dwarf_Die split;
    uint8_t type;
    if (!dwarf_offdie(index->file.dwarf, offset, &unit->entry) ||
        dwarf_cu_info(unit->entry.cu, NULL, &type, NULL, &split, NULL, NULL, NULL)) {
        unit->entry.addr = NULL;
        return unit;
    }
    walk(index, unit, type == DW_UT_skeleton && split.addr ? &split : &unit->entry, NO_SCOPE, 0);
    return unit;
}

static struct unit *unit_at(struct source_index *index, uint64_t address)
{
    uint32_t number = range_index_find(&index->unit_ranges, address, NO_RANGE).before;
    if (number == NO_RANGE && !index->has_all_units) {
        add_unlisted_units(index);
        number = range_index_find(&index->unit_ranges, address, NO_RANGE).before;
    }
    if (number == NO_RANGE)
        return NULL;
    struct u64_entry *entry = u64_table_get(&index->units, index->range_units.items[number]);
    if (!entry->pointer)
        entry->pointer = load_unit(index, entry->key);
    struct unit *unit = entry->pointer;
    return unit->entry.addr ? unit : NULL;
}

static const char *keep(struct source_index *index, const char *text)
{
    return interner_string(&index->strings, interner_add_string(&index->strings, text));
}

static const char *scope_name(struct source_index *index, struct scope *scope)
{
    static const unsigned attributes[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    for (size_t i = 0; !scope->name && i < ARRAY_SIZE(attributes); i++) {
        const char *name = entry_string_attribute(&scope->entry, attributes[i]);
        AUTO_FREE char *demangled = name && !index->no_demangle ? demangle(name) : NULL;
        if (name)
            scope->name = keep(index, demangled ? demangled : name);
    }
    return scope->name ? scope->name : "??";
}

static const char *full_path(struct source_index *index, struct unit *unit, const char *path)
{
    if (!path)
        return NULL;
    struct u64_entry *known = u64_table_get(&index->paths, (uintptr_t)path);
    if (!known->pointer) {
        const char *folder = entry_string_attribute(&unit->entry, DW_AT_comp_dir);
        AUTO_FREE char *joined =
            path[0] != '/' && folder && folder[0] == '/' ? xasprintf("%s/%s", folder, path) : NULL;
        known->pointer = (void *)keep(index, joined ? joined : path);
    }
    return known->pointer;
}

static struct source_frame place_of_address(struct source_index *index, struct unit *unit,
                                            uint64_t address)
{
    dwarf_file_need_lines(&index->file);
    Dwarf_Line *row = dwarf_getsrc_die(&unit->entry, address);
    int line;
    if (!row || dwarf_lineno(row, &line))
        return (struct source_frame){0};
    return (struct source_frame){NULL, full_path(index, unit, dwarf_linesrc(row, NULL, NULL)),
                                 (uint32_t)line};
}

static struct source_frame place_of_call(struct source_index *index, struct unit *unit,
                                         Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(entry, DW_AT_call_file, &attribute), &file) ||
        dwarf_formudata(dwarf_attr(entry, DW_AT_call_line, &attribute), &line) ||
        dwarf_getsrcfiles(&unit->entry, &files, NULL))
        return (struct source_frame){0};
    return (struct source_frame){
        NULL, full_path(index, unit, dwarf_filesrc(files, file, NULL, NULL)), (uint32_t)line};
}

static size_t find_frames(struct source_index *index, uint64_t address, bool with_lines,
                          struct source_frame *frames, size_t most)
{
    struct unit *unit = unit_at(index, address);
    if (!unit)
        return 0;
    frames[0] = with_lines ? place_of_address(index, unit, address) : (struct source_frame){0};
    uint32_t range = range_index_find(&unit->ranges, address, NO_RANGE).before;
    if (range == NO_RANGE)
        return 1;
    size_t last = 0;
    for (struct scope *scope = &unit->scopes.items[unit->range_scopes.items[range]];
         scope->caller != NO_SCOPE; scope = &unit->scopes.items[scope->caller]) {
        /* Without room, the outer inlined frames give way: the last must be the function. */
        if (last + 1 < most)
            frames[last++].function = scope_name(index, scope);
        frames[last] =
            with_lines ? place_of_call(index, unit, &scope->entry) : (struct source_frame){0};
    }
    return last + 1;
}

size_t source_index_frames(struct source_index *index, uint64_t address, bool with_lines,
                           struct source_frame *frames, size_t most)
{
    pthread_mutex_lock(&index->lock);
    size_t count = find_frames(index, address, with_lines, frames, most);
    pthread_mutex_unlock(&index->lock);
    return count;
}
