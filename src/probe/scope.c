#include "probe/scope.h"

#include <ctype.h>

#include "base/parse.h"
#include "base/suggest.h"
#include "probe/code/names.h"
#include "tracepoint/format.h"

#define LONGEST_FIELD_NAME 32
#define LONGEST_ARGUMENT 512

/* What an expression has come to so far. */
struct value {
    struct fetch fetch;
    struct type_shape shape;
    unsigned bit_offset, bit_size;
    const char *label; /* the last name in the expression */
};

void scope_deinit(struct scope *scope)
{
    vector_deinit(&scope->variables);
    string_list_deinit(&scope->omitted);
    string_list_deinit(&scope->floats);
    arena_deinit(&scope->arena);
}

static const char *after_name(const char *argument)
{
    const char *equals = strchr(argument, '=');
    return equals ? equals + 1 : argument;
}

static bool is_group(const char *argument)
{
    return !strcmp(argument, "$params") || !strcmp(argument, "$vars");
}

bool argument_needs_scope(const char *argument)
{
    const char *expression = after_name(argument);
    return isalpha((unsigned char)*expression) || *expression == '_' || is_group(expression) ||
           after_prefix(expression, "$retval->") || after_prefix(expression, "$retval[");
}

static const char *fetch_text(struct scope *scope, struct fetch fetch)
{
    if (fetch.kind == FETCH_VALUE)
        return fetch.base;
    return fetch.kind == FETCH_RELATIVE
               ? arena_printf(&scope->arena, "%+" PRId64 "(%s)", fetch.offset, fetch.base)
               : arena_printf(&scope->arena, "@%s%+" PRId64, fetch.base, fetch.offset);
}

static void advance(struct value *value, uint64_t bytes)
{
    value->fetch.offset = (int64_t)((uint64_t)value->fetch.offset + bytes);
}

/* To the first element of an array, or to what a pointer points to. */
static struct error *dereference(struct scope *scope, struct value *value)
{
    if (value->shape.kind == SHAPE_POINTER && scope->is_narrow && value->fetch.kind != FETCH_VALUE)
        return error_create("'%s' is a 32-bit pointer in memory, which this kernel would read as "
                            "64 bits; follow it at a line where it is in a register",
                            value->label);
    if (value->shape.kind == SHAPE_POINTER)
        value->fetch = (struct fetch){FETCH_RELATIVE, fetch_text(scope, value->fetch)};
    else if (value->shape.kind != SHAPE_ARRAY || value->fetch.kind == FETCH_VALUE)
        return error_create("'%s' is not a pointer or an array in memory", value->label);
    value->shape = scope->types->shape(scope->context, value->shape.target);
    return NULL;
}

static struct error *enter_member(struct scope *scope, const char *name, struct value *value)
{
    struct type_member member;
    if (value->shape.kind == SHAPE_POINTER)
        return error_create("'%s' is a pointer; write %s->%s", value->label, value->label, name);
    if (value->shape.kind != SHAPE_RECORD ||
        !scope->types->member(scope->context, value->shape.target, name, &member))
        return error_create("'%s' has no member '%s'", value->label, name);
    if (value->fetch.kind == FETCH_VALUE && member.bit_offset)
        return error_create("'%s' is in a register, where only its first member can be read",
                            value->label);
    value->shape = scope->types->shape(scope->context, member.type);
    value->label = name;
    uint64_t unit = member.bit_size && value->shape.size - 1 < 8 ? value->shape.size * 8 : 8;
    advance(value, member.bit_offset / unit * unit / 8);
    value->bit_offset = (unsigned)(member.bit_offset % unit);
    value->bit_size = member.bit_size;
    return NULL;
}

static const char *take_word(struct scope *scope, const char **at)
{
    size_t length = strcspn(*at, "-.[");
    *at += length;
    return arena_substring(&scope->arena, *at - length, length);
}

static struct error *follow(struct scope *scope, const char *at, struct value *value)
{
    while (*at) {
        bool arrow = after_prefix(at, "->");
        if (arrow || *at == '[')
            TRY(dereference(scope, value));
        if (arrow || *at == '.') {
            at += 1 + arrow;
            TRY(enter_member(scope, take_word(scope, &at), value));
            continue;
        }
        char *end;
        uint64_t index = strtoull(at + 1, &end, 0);
        if (*at != '[' || end == at + 1 || *end != ']')
            return error_usage("cannot read '%s'; after a variable write ->MEMBER, .MEMBER or "
                               "[NUMBER]",
                               at);
        advance(value, index * value->shape.size);
        at = end + 1;
    }
    return NULL;
}

/* NULL for what is no single number. */
static const char *default_type(struct scope *scope, const struct value *value)
{
    struct type_shape shape = value->shape;
    if (shape.kind == SHAPE_OTHER || shape.kind >= SHAPE_ARRAY || shape.size > 8 ||
        __builtin_popcountll(shape.size) != 1)
        return NULL;
    unsigned bits = (unsigned)shape.size * 8;
    if (scope->is_narrow && bits > 32 && value->fetch.kind == FETCH_VALUE &&
        *value->fetch.base != '\\')
        return NULL;
    if (value->bit_size)
        return arena_printf(&scope->arena, "b%u@%u/%u", value->bit_size, value->bit_offset, bits);
    const char *letter = shape.kind != SHAPE_INTEGER ? "x" : shape.is_signed ? "s" : "u";
    return arena_printf(&scope->arena, "%s%u", letter, bits);
}

static struct error *write_value(struct scope *scope, struct value value, const char *name,
                                 const char *type, struct output *output)
{
    const char *usual = default_type(scope, &value);
    if (value.bit_size && value.bit_offset + value.bit_size > value.shape.size * 8)
        return error_create("'%s' is a bit field that lies across two words, which a probe cannot "
                            "join; fetch each by its offset",
                            value.label);
    if (value.bit_size && type && *type != 'b')
        type = NULL;
    if ((!type || *type != 'x') && usual && value.shape.kind == SHAPE_FLOAT)
        string_list_add(&scope->floats, value.label);
    if (type && ends_with(type, "string"))
        TRY(dereference(scope, &value));
    else if (type && !type[1] && usual && !value.bit_size) /* x, u or s keeps the size */
        type = arena_printf(&scope->arena, "%s%s", type, usual + 1);
    if (!type && !usual)
        return error_create("'%s' is not a number or a pointer; name a member or an element of "
                            "it, or add a type such as :string",
                            value.label);
    /* The kernel's bit fields have no sign, so the name tells a reader where it is. */
    const char *suffix = !type && value.bit_size && value.shape.is_signed
                             ? arena_printf(&scope->arena, SIGNED_BITS_SUFFIX "%u", value.bit_size)
                             : "";
    AUTO_FREE char *label =
        probe_identifier(value.label + (*value.label == '$'), LONGEST_FIELD_NAME - strlen(suffix));
    output_printf(output, " %s%s=%s:%s", name ? name : label, suffix,
                  fetch_text(scope, value.fetch), type ? type : usual);
    return NULL;
}

static struct value value_of(struct scope *scope, const struct variable *variable)
{
    return (struct value){variable->fetch, scope->types->shape(scope->context, variable->type),
                          .label = variable->name};
}

static const struct variable *find_variable(const struct scope *scope, const char *name)
{
    vector_for_each (variable, &scope->variables) {
        if (!strcmp(variable->name, name))
            return variable;
    }
    return NULL;
}

static struct error *unknown_variable(const struct scope *scope, const char *name)
{
    struct suggestions suggestions = {name};
    vector_for_each (variable, &scope->variables)
        suggestions_offer(&suggestions, variable->name);
    return suggestions_advise(&suggestions, error_create("there is no variable '%s'", name), "",
                              "--vars lists those that there are");
}

static void write_group(struct scope *scope, enum variable_role last_role, struct output *output)
{
    vector_for_each (variable, &scope->variables) {
        if (variable->role > last_role || find_variable(scope, variable->name) != variable)
            continue;
        if (variable->fetch.kind == FETCH_NOTHING ||
            error_discard(write_value(scope, value_of(scope, variable), NULL, NULL, output)))
            string_list_add(&scope->omitted, variable->name);
    }
}

struct error *scope_write_argument(struct scope *scope, const char *argument, struct output *output)
{
    if (strlen(argument) > LONGEST_ARGUMENT)
        return error_usage("an argument is longer than %d bytes", LONGEST_ARGUMENT);
    if (!argument_needs_scope(argument)) {
        output_printf(output, " %s", argument);
        return NULL;
    }
    if (is_group(argument)) {
        write_group(scope, strcmp(argument, "$vars") ? VARIABLE_PARAMETER : VARIABLE_LOCAL, output);
        return NULL;
    }
    char *type = arena_string(&scope->arena, argument);
    const char *name = strchr(type, '=') ? strsep(&type, "=") : NULL;
    const char *at = strsep(&type, ":");
    const char *first = take_word(scope, &at);
    const struct variable *variable = find_variable(scope, first);
    if (!variable)
        return unknown_variable(scope, first);
    if (variable->fetch.kind == FETCH_NOTHING)
        return error_create("a probe cannot read '%s' here, where it is optimised out or in a "
                            "floating-point register; try another line",
                            first);
    struct value value = value_of(scope, variable);
    TRY(follow(scope, at, &value));
    return write_value(scope, value, name, type && *type ? type : NULL, output);
}

bool scope_lacks_result(const struct scope *scope)
{
    const struct variable *result = find_variable(scope, "$retval");
    return result && !result->type;
}

struct error *scope_result_type(struct scope *scope, const char **type)
{
    const struct variable *result = find_variable(scope, "$retval");
    *type = NULL;
    if (!result)
        return NULL;
    struct value value = value_of(scope, result);
    if (value.shape.kind == SHAPE_FLOAT)
        return error_create("the result is floating point, in a register that a probe cannot read; "
                            "probe a line where it has been stored");
    *type = default_type(scope, &value);
    return *type ? NULL
                 : error_create("the result is no single number in one register; probe a line "
                                "where it has been stored, or fetch the registers by name");
}
