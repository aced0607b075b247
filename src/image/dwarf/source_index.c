#include "image/dwarf/source_index.h"

#include <dwarf.h>

#include "base/interner.h"
#include "base/parse.h"
#include "image/demangle/demangle.h"
#include "image/dwarf/entry_name.h"
#include "image/dwarf/package.h"
#include "image/range_index.h"

#define MOST_NESTING 256
#define NO_SCOPE UINT32_MAX

/* A function, or one place where a function was inlined. */
struct scope {
    Dwarf_Die entry;
    uint32_t caller;                  /* NO_SCOPE for a function */
    struct source_function *function; /* NULL until it is asked for */
};

/* A function that was inlined. */
struct source_function {
    struct declaration declared;
    const char *name;
    enum {
        KNOWN_BY_NAME,
        KNOWN_BY_LINKAGE,
        KNOWN_BY_SCOPE,   /* in C++, without a linkage name */
        KNOWN_BY_ORDINAL, /* a Rust closure, whose linkage name changes with each build */
    } identity;
};

struct unit {
    Dwarf_Die entry;
    struct packaged_unit packaged; /* its entries, if they are in a .dwp file */
    VECTOR(struct scope) scopes;
    /* Numbered outside in, so the highest number at an address is the innermost scope. */
    struct range_index ranges;
    VECTOR(uint32_t) range_scopes;
};

struct source_index {
    pthread_mutex_t lock;
    struct dwarf_sources files;
    struct dwarf_file file;
    struct dwarf_package *package;
    bool has_sought_package;
    bool no_demangle;
    uint64_t lowest_code;

    struct range_index unit_ranges;
    VECTOR(uint64_t) range_units; /* the offset of each range's unit */
    bool has_all_units;
    u64_table units; /* by offset; a NULL pointer for one not yet walked */

    struct interner strings;
    struct arena arena;
    u64_table functions; /* by the address of an entry that they were inlined from */
    u64_table paths;     /* by the pointer that libdw gave */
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
        if (section->flags & SHF_EXECINSTR && section->flags & SHF_ALLOC)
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

struct error *source_index_create(const struct dwarf_sources *files, bool no_demangle,
                                  struct source_index **index)
{
    CLEANUP(source_index_destroyp) struct source_index *made = NEW(struct source_index);
    made->files = *files;
    made->no_demangle = no_demangle;
    made->lowest_code = find_lowest_code(files->file);
    const char *shared_path = elf_shared_link(files->file).path;
    if (!files->shared && shared_path)
        return error_create("%s, which dwz moved part of its DWARF to, is missing; put it there, "
                            "or install the whole debug package",
                            shared_path);
    TRY(dwarf_file_open(&made->file, files->file, files->shared, DWARF_FOR_FRAMES));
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
        dwarf_file_deinit(&unit->packaged.file);
        free(unit);
    }
    table_deinit(&index->units);
    table_deinit(&index->paths);
    table_deinit(&index->functions);
    arena_deinit(&index->arena);
    range_index_deinit(&index->unit_ranges);
    vector_deinit(&index->range_units);
    interner_deinit(&index->strings);
    dwarf_package_destroy(index->package);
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
    Dwarf_Addr base = 0;
    for (ptrdiff_t step = 0;
         (step = dwarf_ranges(entry, step, &base, &range.from, &range.until)) > 0;) {
        if (unit->packaged.base && !base && dwarf_hasattr(entry, DW_AT_ranges))
            range = (struct interval){range.from + unit->packaged.base,
                                      range.until + unit->packaged.base};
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

/* A package goes first: the .dwo files beside the objects may be those of a later build. */
static bool find_split_entry(struct source_index *index, struct unit *unit, Dwarf_Die *split)
{
    const struct dwarf_sources *files = &index->files;
    if (!index->has_sought_package)
        index->package = dwarf_package_create(files->open_package(files->context));
    index->has_sought_package = true;
    if (index->package &&
        dwarf_package_open_unit(index->package, files->file, &unit->entry, &unit->packaged)) {
        *split = unit->packaged.entry;
        return true;
    }
    if (!dwarf_cu_info(unit->entry.cu, NULL, NULL, NULL, split, NULL, NULL, NULL) && split->addr)
        return true;
    warnings_add(files->warnings, "debug-information",
                 "%s lacks inlined frames, because its split DWARF is missing or from another "
                 "build; put its package at %s.dwp, or its .dwo files where they were built",
                 files->path, files->path);
    return false;
}

static struct unit *load_unit(struct source_index *index, uint64_t offset)
{
    struct unit *unit = NEW(struct unit);
    Dwarf_Die split;
    uint8_t type;
    if (!dwarf_offdie(index->file.dwarf, offset, &unit->entry) ||
        dwarf_cu_info(unit->entry.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL)) {
        unit->entry.addr = NULL;
        return unit;
    }
    bool is_split = type == DW_UT_skeleton && find_split_entry(index, unit, &split);
    walk(index, unit, is_split ? &split : &unit->entry, NO_SCOPE, 0);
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

static bool is_cxx(Dwarf_Die *entry)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(entry, &unit, NULL, NULL) ? dwarf_srclang(&unit) : 0;
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static struct source_function *make_function(struct source_index *index, Dwarf_Die *instance)
{
    struct source_function *function = ARENA_NEW(&index->arena, struct source_function);
    struct declaration *declared = &function->declared;
    *declared = entry_declaration(instance);
    const char *name = declared->linkage ?: declared->name ?: "??";
    AUTO_FREE char *demangled = index->no_demangle ? NULL : demangle(name);
    function->name = keep(index, demangled ?: name);
    if (demangled && declared->name && after_prefix(declared->name, "{closure#"))
        function->identity = KNOWN_BY_ORDINAL;
    else if (demangled && declared->linkage)
        function->identity = KNOWN_BY_LINKAGE;
    else if (!declared->linkage && is_cxx(instance))
        function->identity = KNOWN_BY_SCOPE;
    return function;
}

static struct source_function *function_of(struct source_index *index, struct scope *scope)
{
    if (scope->function)
        return scope->function;
    Dwarf_Die origin = scope->entry;
    entry_follow(&scope->entry, DW_AT_abstract_origin, &origin);
    struct u64_entry *known = u64_table_get(&index->functions, (uintptr_t)origin.addr);
    if (!known->pointer)
        known->pointer = make_function(index, &scope->entry);
    return scope->function = known->pointer;
}

static void name_frame(struct source_frame *frame, struct source_function *function)
{
    frame->function = function->name;
    if (function->identity == KNOWN_BY_LINKAGE)
        frame->mangled = function->declared.linkage;
    else if (function->identity != KNOWN_BY_NAME)
        frame->origin = function;
}

/* main::{{closure}} becomes main::{closure#0}. */
static struct long_names closure_names(const struct source_function *function)
{
    const char *name = function->name, *own = function->declared.name;
    size_t scope = ends_with(name, "{{closure}}") ? strlen(name) - strlen("{{closure}}") : 0;
    char *scoped = scope ? xasprintf("%.*s%.*s", (int)scope, name, (int)strcspn(own, "<"), own)
                         : xstrdup(name);
    return (struct long_names){scoped, xstrdup(scoped)};
}

struct long_names source_index_long_names(struct source_index *index,
                                          struct source_function *function)
{
    if (function->identity == KNOWN_BY_ORDINAL)
        return closure_names(function);
    pthread_mutex_lock(&index->lock);
    struct long_names names = declaration_long_names(&function->declared);
    pthread_mutex_unlock(&index->lock);
    return names;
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
            name_frame(&frames[last++], function_of(index, scope));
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
