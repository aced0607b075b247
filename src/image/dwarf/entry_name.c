#include "image/dwarf/entry_name.h"

#include <dwarf.h>

#include "base/output.h"

#define MOST_REFERENCES 16
#define MOST_NESTING 64

bool entry_follow(Dwarf_Die *entry, unsigned attribute, Dwarf_Die *target)
{
    Dwarf_Attribute reference;
    if (!dwarf_attr(entry, attribute, &reference))
        return false;
    /* libdw 0.188 looks for the target of DWARF 5's form in the wrong file. The form that it
     * replaced has the same encoding. */
    if (reference.form == DW_FORM_ref_sup4)
        reference.form = DW_FORM_GNU_ref_alt;
    return dwarf_formref_die(&reference, target);
}

static const char *own_string(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(entry, name, &attribute));
}

struct declaration entry_declaration(Dwarf_Die *entry)
{
    struct declaration found = {*entry};
    for (int step = 0; step < MOST_REFERENCES; step++) {
        Dwarf_Die *at = &found.entry;
        found.name = found.name ?: own_string(at, DW_AT_name);
        found.linkage = found.linkage                         ?: own_string(at, DW_AT_linkage_name)
                                                              ?: own_string(at, DW_AT_MIPS_linkage_name);
        Dwarf_Die next;
        if ((found.linkage && found.name) || (!entry_follow(at, DW_AT_abstract_origin, &next) &&
                                              !entry_follow(at, DW_AT_specification, &next)))
            break;
        found.entry = next;
    }
    return found;
}

/* Moves to the child that is `target` or holds it: entries lie in the order of a walk. */
static bool step_towards(Dwarf_Die *entry, const Dwarf_Die *target)
{
    Dwarf_Die child, next;
    if (dwarf_child(entry, &child))
        return false;
    while (!dwarf_siblingof(&child, &next) && next.addr <= target->addr)
        child = next;
    *entry = child;
    return true;
}

/* A class without a name, as that of a lambda is, goes by its line and column. */
static void put_class(struct output *text, Dwarf_Die *entry)
{
    const char *name = entry_declaration(entry).name;
    int line = 0, column = 0;
    if (name && name[0] != '<') {
        output_string(text, name);
        return;
    }
    Dwarf_Die member;
    const char *first = dwarf_child(entry, &member) ? NULL : own_string(&member, DW_AT_name);
    bool is_lambda = first && (strstr(first, "<lambda") || strstr(first, "operator()"));
    dwarf_decl_line(entry, &line);
    dwarf_decl_column(entry, &column);
    output_printf(text, "{%s:%d:%d}", is_lambda ? "lambda" : "unnamed", line, column);
}

// NOLINTBEGIN(misc-no-recursion): the depth is limited.
static void put_scoped_name(struct output *text, Dwarf_Die *entry, int depth);

static void put_scope(struct output *text, Dwarf_Die *scope, int depth)
{
    switch (dwarf_tag(scope)) {
    case DW_TAG_namespace:
        output_string(text, own_string(scope, DW_AT_name) ?: "(anonymous namespace)");
        break;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        put_class(text, scope);
        break;
    case DW_TAG_subprogram:
        /* A member is defined outside its class. */
        text->size = 0;
        put_scoped_name(text, scope, depth + 1);
        break;
    default:
        return;
    }
    output_string(text, "::");
}

static void put_scoped_name(struct output *text, Dwarf_Die *entry, int depth)
{
    struct declaration declared = entry_declaration(entry);
    entry_follow(&declared.entry, DW_AT_specification, &declared.entry);
    Dwarf_Die scope;
    if (depth < 2 && dwarf_diecu(&declared.entry, &scope, NULL, NULL)) {
        for (int level = 0; level < MOST_NESTING && step_towards(&scope, &declared.entry) &&
                            scope.addr != declared.entry.addr;
             level++)
            put_scope(text, &scope, depth);
    }
    output_string(text, declared.name ?: "??");
}

/* The type of `entry`, in the order of the demangler: char const*. */
static void put_type(struct output *text, Dwarf_Die *entry, int depth)
{
    static const struct {
        int tag;
        const char *suffix;
    } modifiers[] = {{DW_TAG_pointer_type, "*"},           {DW_TAG_reference_type, "&"},
                     {DW_TAG_rvalue_reference_type, "&&"}, {DW_TAG_const_type, " const"},
                     {DW_TAG_volatile_type, " volatile"},  {DW_TAG_array_type, "[]"},
                     {DW_TAG_subroutine_type, "()"},       {DW_TAG_restrict_type, ""}};
    Dwarf_Die type;
    if (depth == MOST_REFERENCES || !entry_follow(entry, DW_AT_type, &type)) {
        output_string(text, "void");
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(modifiers); i++) {
        if (modifiers[i].tag == dwarf_tag(&type)) {
            put_type(text, &type, depth + 1);
            output_string(text, modifiers[i].suffix);
            return;
        }
    }
    put_class(text, &type);
}
// NOLINTEND(misc-no-recursion)

static bool is_constant_object(Dwarf_Die *this)
{
    Dwarf_Die type;
    if (!entry_follow(this, DW_AT_type, &type))
        return false;
    if (dwarf_tag(&type) == DW_TAG_const_type && !entry_follow(&type, DW_AT_type, &type))
        return false;
    return entry_follow(&type, DW_AT_type, &type) && dwarf_tag(&type) == DW_TAG_const_type;
}

static void put_parameters(struct output *text, Dwarf_Die *function)
{
    const char *separator = "";
    bool is_constant = false;
    Dwarf_Die child;
    output_char(text, '(');
    for (int end = dwarf_child(function, &child); !end; end = dwarf_siblingof(&child, &child)) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        if (dwarf_hasattr(&child, DW_AT_artificial)) {
            is_constant |= is_constant_object(&child);
            continue;
        }
        output_string(text, separator);
        put_type(text, &child, 0);
        separator = ", ";
    }
    output_string(text, is_constant ? ") const" : ")");
}

struct long_names declaration_long_names(struct declaration *declaration)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    put_scoped_name(&text, &declaration->entry, 0);
    char *scoped = xstrdup(output_as_string(&text));
    put_parameters(&text, &declaration->entry);
    return (struct long_names){scoped, output_take_string(&text)};
}
