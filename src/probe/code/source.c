#include "probe/code/source.h"

#include <dwarf.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/parse.h"
#include "base/search.h"
#include "image/demangle/demangle.h"
#include "image/dwarf/dwarf_file.h"
#include "probe/code/names.h"

#define DEEPEST 128

struct search {
    const char *pattern, *file;
    uint64_t address; /* or 0 */
    instance_list *instances;
};

/* dwarf_decl_file takes the number 0 for no file, but from DWARF 5 on it is the main one. */
static const char *declared_file(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_decl_file, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}

static bool file_matches(const char *wanted, const char *path)
{
    while (after_prefix(wanted, "./"))
        wanted += 2;
    if (*wanted == '/' && *path != '/')
        return ends_with(wanted, path);
    for (const char *tail = path; tail; tail = strchr(tail, '/') ? strchr(tail, '/') + 1 : NULL) {
        if (!fnmatch(wanted, tail, FNM_PATHNAME))
            return true;
    }
    return false;
}

static bool name_matches(Dwarf_Die *die, const char *pattern)
{
    const char *name = dwarf_diename(die);
    if (!name)
        return false;
    if (probe_name_matches(pattern, name))
        return true;
    const char *linkage = entry_string_attribute(die, DW_AT_linkage_name);
    if (!linkage || !strcmp(linkage, pattern))
        return linkage;
    AUTO_FREE char *demangled = strstr(pattern, "::") ? demangle(linkage) : NULL;
    return demangled && probe_name_matches(pattern, demangled);
}

/* The linker leaves 0 in the description of a function that it dropped. */
static bool entry_of(Dwarf_Die *die, uint64_t *entry)
{
    Dwarf_Addr base, start = 0, end;
    if (dwarf_entrypc(die, &start) && dwarf_ranges(die, 0, &base, &start, &end) <= 0)
        return false;
    *entry = start;
    return start;
}

static void consider(const struct search *search, struct instance instance)
{
    if (search->address && (instance.inlined || dwarf_haspc(&instance.die, search->address) != 1))
        return;
    if ((search->pattern && !name_matches(&instance.die, search->pattern)) ||
        !entry_of(&instance.die, &instance.entry))
        return;
    instance.file = declared_file(&instance.die);
    dwarf_decl_line(&instance.die, &instance.line);
    if (!search->file || (instance.file && file_matches(search->file, instance.file)))
        vector_push(search->instances, instance);
}

static void walk(const struct search *search, Dwarf_Die *parent, Dwarf_Die *outer, int depth)
{
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        Dwarf_Die *frame = tag == DW_TAG_subprogram ? &child : outer;
        bool inlined = tag == DW_TAG_inlined_subroutine && outer;
        if (tag == DW_TAG_subprogram || inlined)
            consider(search, (struct instance){child, *frame, inlined});
        bool may_hold_code = tag == DW_TAG_subprogram || inlined || tag == DW_TAG_lexical_block ||
                             tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
                             tag == DW_TAG_class_type;
        if (may_hold_code && depth < DEEPEST)
            walk(search, &child, frame, depth + 1);
    }
}

static void walk_units(Dwarf *dwarf, const struct search *search)
{
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; !dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL);) {
        if (unit.addr && (!search->address || dwarf_haspc(&unit, search->address) == 1))
            walk(search, &unit, NULL, 0);
    }
}

void source_find_instances(Dwarf *dwarf, const char *pattern, const char *file,
                           instance_list *instances)
{
    walk_units(dwarf, &(struct search){pattern, file, 0, instances});
}

bool source_instance_at(Dwarf *dwarf, uint64_t address, struct instance *instance)
{
    AUTO_VECTOR instance_list found = {0};
    if (address)
        walk_units(dwarf, &(struct search){NULL, NULL, address, &found});
    if (found.count)
        *instance = found.items[0];
    return found.count;
}

/* One file can be in a unit's table twice, with and without its folder. */
static bool same_file(const char *a, const char *b)
{
    return a && b && !strcmp(path_base_name(a), path_base_name(b));
}

/* Whether the line is rather that of a function from further down the file, inlined here. */
static bool belongs_to_inlined(Dwarf_Die *parent, const struct instance *instance,
                               struct source_line line, int depth)
{
    FOR_EACH_CHILD (child, parent) {
        int declared = 0;
        if (depth >= DEEPEST || dwarf_haspc(&child, line.address) != 1)
            continue;
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine && !dwarf_decl_line(&child, &declared) &&
            declared > instance->line && declared <= line.line &&
            same_file(declared_file(&child), instance->file))
            return true;
        return belongs_to_inlined(&child, instance, line, depth + 1);
    }
    return false;
}

static uint64_t row_address(Dwarf_Lines *rows, size_t index)
{
    Dwarf_Addr address = UINT64_MAX;
    dwarf_lineaddr(dwarf_onesrcline(rows, index), &address);
    return address;
}

/* libdw sorts the rows by address. */
static size_t first_row_from(Dwarf_Lines *rows, size_t count, uint64_t address)
{
    return COUNT_LEADING(i, count, row_address(rows, i) < address);
}

static int compare_lines(const void *left, const void *right)
{
    const struct source_line *a = left, *b = right;
    return a->line != b->line ? COMPARE(a->line, b->line) : COMPARE(a->address, b->address);
}

void source_instance_lines(struct instance *instance, source_line_list *lines)
{
    Dwarf_Die unit;
    Dwarf_Lines *rows;
    size_t count;
    if (!dwarf_diecu(&instance->die, &unit, NULL, NULL) || dwarf_getsrclines(&unit, &rows, &count))
        return;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(&instance->die, next, &base, &start, &end)) > 0;) {
        for (size_t i = first_row_from(rows, count, start); row_address(rows, i) < end; i++) {
            Dwarf_Line *row = dwarf_onesrcline(rows, i);
            struct source_line line = {.address = row_address(rows, i)};
            bool is_statement = false, is_end = false;
            dwarf_lineno(row, &line.line);
            dwarf_linebeginstatement(row, &is_statement);
            dwarf_lineendsequence(row, &is_end);
            if (is_statement && !is_end && line.line >= instance->line &&
                same_file(dwarf_linesrc(row, NULL, NULL), instance->file) &&
                !belongs_to_inlined(&instance->die, instance, line, 0))
                vector_push(lines, line);
        }
    }
    vector_sort(lines, compare_lines);
}

static bool keeps_parameters_in_frame(Dwarf_Die *function)
{
    FOR_EACH_CHILD (child, function) {
        Dwarf_Attribute attribute;
        Dwarf_Op *operations;
        size_t count;
        /* One that the caller passed on the stack is above the frame, and there from the start. */
        if (dwarf_tag(&child) == DW_TAG_formal_parameter &&
            !dwarf_getlocation(dwarf_attr(&child, DW_AT_location, &attribute), &operations,
                               &count) &&
            count && operations->atom != DW_OP_regx && operations->atom >= DW_OP_breg0 &&
            (operations->atom != DW_OP_fbreg || (int64_t)operations->number < 0))
            return true;
    }
    return false;
}

uint64_t source_parameters_ready(struct instance *instance)
{
    AUTO_FREE Dwarf_Addr *addresses = NULL;
    if (instance->inlined || !keeps_parameters_in_frame(&instance->die) ||
        dwarf_entry_breakpoints(&instance->die, &addresses) <= 0)
        return instance->entry;
    return addresses[0];
}

char *source_instance_path(struct instance *instance)
{
    Dwarf_Die unit;
    const char *file = instance->file ? instance->file : "";
    const char *folder = dwarf_diecu(&instance->die, &unit, NULL, NULL)
                             ? entry_string_attribute(&unit, DW_AT_comp_dir)
                             : NULL;
    return *file == '/' || !folder ? xstrdup(file) : xasprintf("%s/%s", folder, file);
}
