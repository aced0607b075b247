#include "probe/dwarf_scope.h"

#include <dwarf.h>

#include "probe/code/golang.h"
#include "probe/code/registers.h"

#define DEEPEST 64
#define MOST_MEMBERS 100000

/* A type's number is the address of its entry, and 0 is void. */
static uint64_t type_of(Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Die type;
    return dwarf_formref_die(dwarf_attr_integrate(die, DW_AT_type, &attribute), &type)
               ? (uintptr_t)type.addr
               : 0;
}

static bool entry_of_type(Dwarf *dwarf, uint64_t type, Dwarf_Die *die)
{
    return type && dwarf_die_addr_die(dwarf, (void *)(uintptr_t)type, die);
}

static uint64_t number_attribute(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &value) ? fallback : value;
}

static bool is_pointer(int tag)
{
    return tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
           tag == DW_TAG_rvalue_reference_type;
}

static bool has_one_dimension(Dwarf_Die *array)
{
    Dwarf_Die range;
    return dwarf_child(array, &range) || dwarf_siblingof(&range, &range);
}

static bool is_floating(uint64_t encoding)
{
    return encoding == DW_ATE_float || encoding == DW_ATE_complex_float ||
           encoding == DW_ATE_decimal_float;
}

/* An enumeration may leave it to its underlying type to say whether it has a sign. */
static uint64_t encoding_of(Dwarf *dwarf, Dwarf_Die *die)
{
    Dwarf_Die underlying;
    bool defers = !dwarf_hasattr(die, DW_AT_encoding) &&
                  entry_of_type(dwarf, type_of(die), &underlying) &&
                  !dwarf_peel_type(&underlying, &underlying);
    return number_attribute(defers ? &underlying : die, DW_AT_encoding, DW_ATE_signed);
}

static struct type_shape shape_of(void *context, uint64_t type)
{
    Dwarf_Die die;
    Dwarf_Word size = 0;
    if (!entry_of_type(context, type, &die) || dwarf_peel_type(&die, &die))
        return (struct type_shape){SHAPE_OTHER};
    dwarf_aggregate_size(&die, &size);
    int tag = dwarf_tag(&die);
    if (is_pointer(tag))
        return (struct type_shape){SHAPE_POINTER, size, .target = type_of(&die)};
    if (tag == DW_TAG_array_type && has_one_dimension(&die))
        return (struct type_shape){SHAPE_ARRAY, size, .target = type_of(&die)};
    if (tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type)
        return (struct type_shape){SHAPE_RECORD, size, .target = (uintptr_t)die.addr};
    if (tag != DW_TAG_base_type && tag != DW_TAG_enumeration_type)
        return (struct type_shape){SHAPE_OTHER};
    uint64_t encoding = encoding_of(context, &die);
    return (struct type_shape){is_floating(encoding) ? SHAPE_FLOAT : SHAPE_INTEGER, size,
                               encoding == DW_ATE_signed || encoding == DW_ATE_signed_char};
}

/* False for a virtual base, whose place is known only when the program runs. */
static bool place_member(Dwarf_Die *die, struct type_member *member)
{
    uint64_t bytes = dwarf_hasattr(die, DW_AT_data_member_location)
                         ? number_attribute(die, DW_AT_data_member_location, UINT64_MAX)
                         : 0;
    *member =
        (struct type_member){type_of(die), number_attribute(die, DW_AT_data_bit_offset, bytes * 8),
                             (unsigned)number_attribute(die, DW_AT_bit_size, 0)};
    /* Before DWARF 5, a bit field is counted from the most significant end of its unit. */
    if (dwarf_hasattr(die, DW_AT_bit_offset))
        member->bit_offset += number_attribute(die, DW_AT_byte_size, 4) * 8 -
                              number_attribute(die, DW_AT_bit_offset, 0) - member->bit_size;
    return bytes != UINT64_MAX && !dwarf_hasattr(die, DW_AT_declaration);
}

struct member_search {
    Dwarf *dwarf;
    const char *name;
    size_t seen;
};

/* A class's own members hide those of its bases, so they get the first pass. */
static bool member_within(struct member_search *search, uint64_t record, struct type_member *found,
                          int depth)
{
    Dwarf_Die die;
    if (depth > DEEPEST || !entry_of_type(search->dwarf, record, &die))
        return false;
    for (int nested = 0; nested < 2; nested++) {
        FOR_EACH_CHILD (child, &die) {
            int tag = dwarf_tag(&child);
            const char *name = dwarf_diename(&child);
            struct type_member member;
            if (++search->seen > MOST_MEMBERS)
                return false;
            if ((tag != DW_TAG_member && tag != DW_TAG_inheritance) ||
                !place_member(&child, &member))
                continue;
            if (name && !strcmp(name, search->name)) {
                *found = member;
                return true;
            }
            struct type_shape inner = shape_of(search->dwarf, nested && !name ? member.type : 0);
            if (inner.kind == SHAPE_RECORD &&
                member_within(search, inner.target, found, depth + 1)) {
                found->bit_offset += member.bit_offset;
                return true;
            }
        }
    }
    return false;
}

static bool find_member(void *context, uint64_t record, const char *name, struct type_member *found)
{
    return member_within(&(struct member_search){context, name}, record, found, 0);
}

static void write_name_within(Dwarf *dwarf, uint64_t type, struct output *output, int depth)
{
    Dwarf_Die die;
    if (depth > DEEPEST || !entry_of_type(dwarf, type, &die)) {
        output_string(output, "void");
        return;
    }
    int tag = dwarf_tag(&die);
    const char *name = dwarf_diename(&die);
    const char *keyword = tag == DW_TAG_structure_type     ? "struct "
                          : tag == DW_TAG_union_type       ? "union "
                          : tag == DW_TAG_enumeration_type ? "enum "
                          : tag == DW_TAG_subroutine_type  ? "(function_type)"
                                                           : "";
    if (name || *keyword) {
        output_printf(output, "%s%s", keyword, name ? name : "");
        return;
    }
    write_name_within(dwarf, type_of(&die), output, depth + 1);
    output_string(output, is_pointer(tag) ? "*" : tag == DW_TAG_array_type ? "[]" : "");
}

static void write_name(void *context, uint64_t type, struct output *output)
{
    write_name_within(context, type, output, 0);
}

static const struct type_reader dwarf_reader = {shape_of, find_member, write_name};

static struct fetch in_register(const struct scope_request *request, uint64_t number, bool relative,
                                uint64_t offset)
{
    const char *name = probe_register_of_dwarf(request->binary->file->machine, number);
    return (struct fetch){!name      ? FETCH_NOTHING
                          : relative ? FETCH_RELATIVE
                                     : FETCH_VALUE,
                          name, (int64_t)offset};
}

static struct fetch register_operation(const struct scope_request *request, const Dwarf_Op *step)
{
    unsigned base;
    int64_t offset;
    if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31)
        return in_register(request, step->atom - DW_OP_reg0, false, 0);
    if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31)
        return in_register(request, step->atom - DW_OP_breg0, true, step->number);
    if (step->atom == DW_OP_regx || step->atom == DW_OP_bregx)
        return in_register(request, step->number, step->atom == DW_OP_bregx, step->number2);
    if (step->atom == DW_OP_call_frame_cfa &&
        probe_binary_frame_address(request->binary, request->address, &base, &offset))
        return in_register(request, base, true, (uint64_t)offset);
    return (struct fetch){FETCH_NOTHING};
}

static size_t location_at(Dwarf_Attribute *attribute, uint64_t address, Dwarf_Op **steps)
{
    size_t count;
    return dwarf_getlocation_addr(attribute, address, steps, &count, 1) == 1 ? count : 0;
}

static struct fetch in_frame(const struct scope_request *request, uint64_t offset)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    if (location_at(dwarf_attr(&request->instance->outer, DW_AT_frame_base, &attribute),
                    request->address, &steps) != 1)
        return (struct fetch){FETCH_NOTHING};
    struct fetch base = register_operation(request, steps);
    return (struct fetch){base.kind ? FETCH_RELATIVE : FETCH_NOTHING, base.base,
                          (int64_t)((uint64_t)base.offset + offset)};
}

/* The kernel finds a program's variable from the probe's own address and file offset. */
static struct fetch at_address(const struct scope_request *request, Dwarf_Die *variable,
                               uint64_t address)
{
    uint64_t offset;
    if (request->in_kernel)
        return (struct fetch){FETCH_ABSOLUTE, dwarf_diename(variable)};
    if (!address || !probe_binary_offset(request->binary, request->address, &offset))
        return (struct fetch){FETCH_NOTHING};
    return (struct fetch){FETCH_ABSOLUTE, "", (int64_t)(address - request->address + offset)};
}

static struct fetch constant(struct scope *scope, uint64_t value)
{
    return (struct fetch){FETCH_VALUE, arena_printf(&scope->arena, "\\%" PRId64, (int64_t)value)};
}

/* A value that is computed, not stored. */
static struct fetch computed(const struct scope_request *request, const Dwarf_Op *step,
                             struct scope *scope)
{
    if (step->atom >= DW_OP_lit0 && step->atom <= DW_OP_lit31)
        return constant(scope, step->atom - DW_OP_lit0);
    if (step->atom >= DW_OP_const1u && step->atom <= DW_OP_consts)
        return constant(scope, step->number);
    struct fetch fetch = register_operation(request, step);
    fetch.kind = fetch.kind == FETCH_RELATIVE && !fetch.offset ? FETCH_VALUE : FETCH_NOTHING;
    return fetch;
}

static struct fetch locate(const struct scope_request *request, Dwarf_Die *variable,
                           struct scope *scope)
{
    Dwarf_Attribute attribute, indexed;
    Dwarf_Op *steps;
    Dwarf_Addr address;
    Dwarf_Sword negative;
    Dwarf_Word value;
    if (dwarf_attr_integrate(variable, DW_AT_const_value, &attribute)) {
        /* The forms of a fixed size are not sign-extended. */
        if (dwarf_whatform(&attribute) == DW_FORM_sdata && !dwarf_formsdata(&attribute, &negative))
            return constant(scope, (uint64_t)negative);
        if (!dwarf_formudata(&attribute, &value))
            return constant(scope, value);
    }
    size_t count = location_at(dwarf_attr_integrate(variable, DW_AT_location, &attribute),
                               request->address, &steps);
    if (count == 2 && steps[1].atom == DW_OP_stack_value)
        return computed(request, steps, scope);
    if (count != 1)
        return (struct fetch){FETCH_NOTHING};
    if (steps->atom == DW_OP_addr)
        return at_address(request, variable, steps->number);
    if (steps->atom == DW_OP_addrx && !dwarf_getlocation_attr(&attribute, steps, &indexed) &&
        !dwarf_formaddr(&indexed, &address))
        return at_address(request, variable, address);
    return steps->atom == DW_OP_fbreg ? in_frame(request, steps->number)
                                      : register_operation(request, steps);
}

static void add_variables(const struct scope_request *request, Dwarf_Die *parent,
                          enum variable_role role, struct scope *scope, int depth)
{
    FOR_EACH_CHILD (child, parent) {
        if (dwarf_tag(&child) == DW_TAG_lexical_block && depth < DEEPEST &&
            dwarf_haspc(&child, request->address) == 1)
            add_variables(request, &child, role, scope, depth + 1);
    }
    FOR_EACH_CHILD (child, parent) {
        int tag = dwarf_tag(&child);
        if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) || !dwarf_diename(&child) ||
            dwarf_hasattr(&child, DW_AT_declaration))
            continue;
        vector_push(&scope->variables,
                    (struct variable){dwarf_diename(&child),
                                      tag == DW_TAG_variable ? role : VARIABLE_PARAMETER,
                                      type_of(&child), locate(request, &child, scope)});
    }
}

/* Go describes results as parameters. The first is where C's one would be. */
static uint64_t result_of(const struct scope_request *request)
{
    Dwarf_Die *function = &request->instance->die;
    if (type_of(function) || !golang_built(request->binary->file))
        return type_of(function);
    FOR_EACH_CHILD (child, function) {
        Dwarf_Attribute attribute;
        bool is_result = false;
        dwarf_formflag(dwarf_attr_integrate(&child, DW_AT_variable_parameter, &attribute),
                       &is_result);
        if (is_result)
            return type_of(&child);
    }
    return 0;
}

/* An assembler describes every function as one without a result. */
static bool knows_result(Dwarf_Die *function)
{
    Dwarf_Die unit;
    return !dwarf_diecu(function, &unit, NULL, NULL) ||
           dwarf_srclang(&unit) != DW_LANG_Mips_Assembler;
}

void dwarf_scope_fill(const struct scope_request *request, struct scope *scope)
{
    Dwarf_Die *function = &request->instance->die, unit;
    scope->types = &dwarf_reader;
    scope->context = probe_binary_dwarf(request->binary);
    scope->is_narrow = !request->binary->file->wide && sizeof(void *) > 4;
    if (request->at_return && knows_result(function))
        vector_push(&scope->variables,
                    (struct variable){
                        "$retval", VARIABLE_RESULT, result_of(request), {FETCH_VALUE, "$retval"}});
    else if (!request->at_return)
        add_variables(request, function, VARIABLE_LOCAL, scope, 0);
    if (dwarf_diecu(function, &unit, NULL, NULL))
        add_variables(request, &unit, VARIABLE_GLOBAL, scope, 0);
}
