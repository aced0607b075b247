/* A recursive-descent parser. It never returns NULL: after bad syntax it is at the end of its text,
 * and every rule gives the unknown expression. */
#include <ctype.h>

#include "base/parse.h"
#include "tracepoint/expression_make.h"

#define LONGEST_NAME 128

struct parser {
    const char *at;
    const struct expression_maker *maker;
    unsigned depth;
    bool failed;
};

/* A longer spelling comes before its prefix. */
static const struct binary_syntax {
    const char *spelling;
    enum binary_operator operation;
    int precedence;
} binary_syntaxes[] = {
    {"||", OPERATOR_LOGICAL_OR, 1},  {"&&", OPERATOR_LOGICAL_AND, 2},
    {"|", OPERATOR_OR, 3},           {"^", OPERATOR_XOR, 4},
    {"&", OPERATOR_AND, 5},          {"==", OPERATOR_EQUAL, 6},
    {"!=", OPERATOR_UNEQUAL, 6},     {"<<", OPERATOR_SHIFT_LEFT, 8},
    {">>", OPERATOR_SHIFT_RIGHT, 8}, {"<=", OPERATOR_AT_MOST, 7},
    {">=", OPERATOR_AT_LEAST, 7},    {"<", OPERATOR_LESS, 7},
    {">", OPERATOR_GREATER, 7},      {"+", OPERATOR_ADD, 9},
    {"-", OPERATOR_SUBTRACT, 9},     {"*", OPERATOR_MULTIPLY, 10},
    {"/", OPERATOR_DIVIDE, 10},      {"%", OPERATOR_REMAINDER, 10},
};

static const struct expression *parse_expression(struct parser *parser);
static const struct expression *parse_unary(struct parser *parser);

static const struct expression *fail(struct parser *parser)
{
    parser->failed = true;
    parser->at = "";
    return &unknown_expression;
}

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\n");
    return *parser->at;
}

static bool take(struct parser *parser, const char *token)
{
    peek(parser);
    const char *rest = after_prefix(parser->at, token);
    if (rest)
        parser->at = rest;
    return rest;
}

static void expect(struct parser *parser, const char *token)
{
    if (!take(parser, token))
        fail(parser);
}

static size_t name_length(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || text[length] == '_' ||
           (length && isdigit((unsigned char)text[length])))
        length++;
    return length;
}

static void take_name(struct parser *parser, char name[LONGEST_NAME])
{
    peek(parser);
    size_t length = name_length(parser->at), kept = MIN(length, LONGEST_NAME - 1);
    memcpy(name, parser->at, kept);
    name[kept] = '\0';
    parser->at += length;
    if (!length)
        fail(parser);
}

/* Steps past the parenthesis that closes the one just taken. */
static const struct expression *skip_group(struct parser *parser)
{
    bool quoted = false;
    for (size_t open = 1; open; parser->at++) {
        char character = *parser->at;
        if (!character)
            return fail(parser);
        if (character == '\\' && parser->at[1])
            parser->at++;
        quoted ^= character == '"';
        if (!quoted)
            open = open + (character == '(') - (character == ')');
    }
    return &unknown_expression;
}

static const struct expression *parse_field(struct parser *parser, enum expression_kind kind)
{
    char name[LONGEST_NAME];
    take_name(parser, name);
    return make_field(parser->maker, name, kind);
}

/* Adjacent literals join. An event is one line, so line ends become blanks, or go if last. */
static const struct expression *parse_literal(struct parser *parser)
{
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    bool ends_line = false;
    while (take(parser, "\"")) {
        for (; *parser->at && *parser->at != '"'; parser->at++) {
            char character = *parser->at;
            if (character == '\\' && parser->at[1]) {
                character = *++parser->at;
                if (character == 'n' || character == 't')
                    character = character == 'n' ? '\n' : '\t';
            }
            ends_line = character == '\n';
            output_char(&text, isspace((unsigned char)character) ? ' ' : character);
        }
        expect(parser, "\"");
    }
    text.size -= ends_line;
    return make_node(
        parser->maker,
        (struct expression){EXPRESSION_LITERAL,
                            .text = arena_string(parser->maker->arena, output_as_string(&text))});
}

static const struct expression *parse_number(struct parser *parser)
{
    char *end;
    bool decimal = *parser->at != '0';
    uint64_t value = strtoull(parser->at, &end, 0);
    struct c_integer_type type = C_INT_TYPE;
    for (bool is_long = false; *end && strchr("uUlL", *end); end++) {
        if (*end == 'u' || *end == 'U') {
            type.is_signed = false;
        } else {
            type.size = (uint8_t)(is_long ? 8 : parser->maker->origin->long_size);
            is_long = true;
        }
    }
    parser->at = end;
    if (value > UINT32_MAX || (value > INT32_MAX && decimal && type.is_signed))
        type.size = 8;
    if (value >> (8 * type.size - 1))
        type.is_signed = false;
    return make_constant(parser->maker, value, type);
}

/* The { value, "name" } pairs that end a call. An enumerator that the kernel did not resolve is
 * left out, so that its value prints as a number. */
static const struct expression *parse_symbols(struct parser *parser, struct expression node)
{
    AUTO_VECTOR VECTOR(struct expression_symbol) symbols = {0};
    struct c_integer_type type = {(uint8_t)node.value, false};
    while (take(parser, ",") && take(parser, "{")) {
        if (take(parser, "}"))
            continue;
        const struct expression *value = parse_expression(parser);
        expect(parser, ",");
        const struct expression *name = parse_expression(parser);
        expect(parser, "}");
        if (value->kind == EXPRESSION_CONSTANT && name->kind == EXPRESSION_LITERAL)
            vector_push(&symbols, (struct expression_symbol){integer_convert(value->value, type),
                                                             name->text});
    }
    node.symbol_count = symbols.count;
    if (symbols.count)
        node.symbols =
            arena_copy(parser->maker->arena, symbols.items, symbols.count * sizeof *symbols.items);
    return make_node(parser->maker, node);
}

static const struct expression *parse_next_argument(struct parser *parser)
{
    expect(parser, ",");
    return parse_expression(parser);
}

/* The kernel's helpers. `arguments` has a letter for each: a Field's name, an Expression, a
 * Separator, or a Table of symbols. */
static const struct helper {
    const char *name;
    enum expression_kind kind;
    const char *arguments, *separator;
    bool wide;
} helpers[] = {
    {"__get_str", EXPRESSION_CONTENTS, "F"},
    {"__get_rel_str", EXPRESSION_CONTENTS, "F"},
    {"__get_dynamic_array", EXPRESSION_CONTENTS, "F"},
    {"__get_rel_dynamic_array", EXPRESSION_CONTENTS, "F"},
    {"__get_sockaddr", EXPRESSION_CONTENTS, "F"},
    {"__get_rel_sockaddr", EXPRESSION_CONTENTS, "F"},
    {"__get_dynamic_array_len", EXPRESSION_LENGTH, "F"},
    {"__get_rel_dynamic_array_len", EXPRESSION_LENGTH, "F"},
    {"__get_bitmask", EXPRESSION_BITMASK, "F"},
    {"__get_rel_bitmask", EXPRESSION_BITMASK, "F"},
    {"__get_cpumask", EXPRESSION_CPUMASK, "F"},
    {"__get_rel_cpumask", EXPRESSION_CPUMASK, "F"},
    {"__print_flags", EXPRESSION_FLAGS, "EST"},
    {"__print_flags_u64", EXPRESSION_FLAGS, "EST", .wide = true},
    {"__print_symbolic", EXPRESSION_SYMBOLIC, "ET"},
    {"__print_symbolic_u64", EXPRESSION_SYMBOLIC, "ET", .wide = true},
    {"__print_hex", EXPRESSION_HEX, "EE", " "},
    {"__print_hex_str", EXPRESSION_HEX, "EE", ""},
    {"__print_array", EXPRESSION_ARRAY, "EEE"},
};

static const struct expression *parse_helper(struct parser *parser, const struct helper *helper)
{
    if (helper->arguments[0] == 'F')
        return parse_field(parser, helper->kind);
    struct expression node = {helper->kind, .text = helper->separator,
                              .value = helper->wide ? 8 : parser->maker->origin->long_size};
    node.operands[0] = parse_expression(parser);
    for (size_t i = 1; helper->arguments[i]; i++) {
        if (helper->arguments[i] == 'T')
            return parse_symbols(parser, node);
        const struct expression *argument = parse_next_argument(parser);
        if (helper->arguments[i] == 'E')
            node.operands[i] = argument;
        else
            node.text = argument->kind == EXPRESSION_LITERAL ? argument->text : "|";
    }
    return make_node(parser->maker, node);
}

static const struct expression *parse_dynamic_array(struct parser *parser)
{
    const struct expression *contents = parse_field(parser, EXPRESSION_CONTENTS);
    const struct expression *all = make_constant(parser->maker, INT32_MAX, C_INT_TYPE);
    return make_node(parser->maker,
                     (struct expression){EXPRESSION_ARRAY,
                                         .operands = {contents, all, parse_next_argument(parser)}});
}

static const struct expression *parse_call(struct parser *parser, const char *name)
{
    const struct expression *result = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
        if (!strcmp(name, helpers[i].name))
            result = parse_helper(parser, &helpers[i]);
    }
    if (!strcmp(name, "__print_dynamic_array")) {
        result = parse_dynamic_array(parser);
    } else if (!strcmp(name, "__builtin_expect")) {
        result = parse_expression(parser);
        parse_next_argument(parser);
    } else if (!strcmp(name, "sizeof")) {
        size_t length = strcspn(parser->at, "()*-[");
        uint8_t long_size = (uint8_t)parser->maker->origin->long_size;
        uint8_t size = c_integer_type(parser->at, length, long_size).size;
        if (size && parser->at[length] == ')') {
            parser->at += length;
            result = make_constant(parser->maker, size, (struct c_integer_type){long_size, false});
        }
    }
    if (!result)
        return skip_group(parser);
    expect(parser, ")");
    return result;
}

static const struct expression *parse_name(struct parser *parser)
{
    char name[LONGEST_NAME];
    take_name(parser, name);
    if (!strcmp(name, "REC")) {
        take(parser, ")"); /* of (REC)->field */
        expect(parser, "->");
        if (take(parser, "ent.pid"))
            return make_field(parser->maker, "common_pid", EXPRESSION_FIELD);
        return parse_field(parser, EXPRESSION_FIELD);
    }
    if (take(parser, "("))
        return parse_call(parser, name);
    if (!strcmp(name, "true") || !strcmp(name, "false") || !strcmp(name, "NULL"))
        return make_constant(parser->maker, name[0] == 't', C_INT_TYPE);
    return &unknown_expression;
}

/* After an opening parenthesis: the length of the type if this is a cast, else 0. Types are not
 * declared, so a cast is names and stars in parentheses, followed by the start of an operand. */
static size_t cast_length(const struct parser *parser)
{
    const char *text = parser->at;
    size_t length = 0;
    for (size_t step; (step = name_length(text + length)); length += strspn(text + length, " "))
        length += step;
    if (!length)
        return 0;
    length += strspn(text + length, "* ");
    if (text[length] != ')')
        return 0;
    char next = text[length + 1 + strspn(text + length + 1, " ")];
    if (isalnum((unsigned char)next) || (next && strchr("_(~\"'", next)))
        return length;
    bool known = c_integer_type(text, length, 8).size || memchr(text, '*', length);
    return known && next && strchr("-+*&!", next) ? length : 0;
}

static const struct expression *parse_cast(struct parser *parser, size_t length)
{
    uint8_t long_size = (uint8_t)parser->maker->origin->long_size;
    struct c_integer_type type = c_integer_type(parser->at, length, long_size);
    bool pointer = memchr(parser->at, '*', length);
    parser->at += length + 1;
    const struct expression *operand = parse_unary(parser);
    return make_cast(parser->maker, operand, type, pointer);
}

static const struct expression *parse_primary(struct parser *parser)
{
    char first = peek(parser);
    if (first == '"')
        return parse_literal(parser);
    if (isdigit((unsigned char)first))
        return parse_number(parser);
    if (first == '\'' && parser->at[1] && parser->at[2] == '\'') {
        parser->at += 3;
        return make_constant(parser->maker, (uint8_t)parser->at[-2], C_INT_TYPE);
    }
    if (after_prefix(parser->at, "(REC)"))
        parser->at++;
    if (!take(parser, "("))
        return parse_name(parser);
    if (peek(parser) == '{')
        return skip_group(parser);
    size_t length = cast_length(parser);
    if (length)
        return parse_cast(parser, length);
    const struct expression *inner = parse_expression(parser);
    expect(parser, ")");
    return inner;
}

static const struct expression *parse_postfix(struct parser *parser)
{
    const struct expression *result = parse_primary(parser);
    for (;;) {
        if (take(parser, "[")) {
            result = make_element(parser->maker, result, parse_expression(parser));
            expect(parser, "]");
        } else if (take(parser, "->") || take(parser, ".")) {
            char member[LONGEST_NAME];
            take_name(parser, member);
            result = &unknown_expression;
        } else {
            return result;
        }
    }
}

static const struct expression *parse_unary(struct parser *parser)
{
    if (parser->depth >= DEEPEST_EXPRESSION)
        return fail(parser);
    parser->depth++;
    char first = peek(parser);
    bool prefixed = first && strchr("-+~!*&", first);
    parser->at += prefixed;
    const struct expression *result =
        prefixed ? make_prefixed(parser->maker, first, parse_unary(parser)) : parse_postfix(parser);
    parser->depth--;
    return result;
}

static const struct expression *parse_binary(struct parser *parser, int lowest)
{
    const struct expression *left = parse_unary(parser);
    while (peek(parser)) {
        const struct binary_syntax *syntax = NULL;
        for (size_t i = 0; !syntax && i < ARRAY_SIZE(binary_syntaxes); i++) {
            if (after_prefix(parser->at, binary_syntaxes[i].spelling))
                syntax = &binary_syntaxes[i];
        }
        if (!syntax || syntax->precedence < lowest)
            break;
        parser->at += strlen(syntax->spelling);
        left = make_binary(parser->maker, syntax->operation, left,
                           parse_binary(parser, syntax->precedence + 1));
    }
    return left;
}

static const struct expression *parse_expression(struct parser *parser)
{
    const struct expression *condition = parse_binary(parser, 0);
    if (!take(parser, "?"))
        return condition;
    parser->depth++;
    /* a ?: b evaluates a twice here, which nesting would make exponential. */
    const struct expression *repeated = condition->height < 4 ? condition : &unknown_expression;
    const struct expression *yes = peek(parser) == ':' ? repeated : parse_expression(parser);
    expect(parser, ":");
    const struct expression *no = parse_expression(parser);
    parser->depth--;
    return make_choice(parser->maker, condition, yes, no);
}

bool expressions_parse(const char *text, const struct trace_format *format,
                       const struct trace_origin *origin, struct arena *arena,
                       expression_list *expressions)
{
    struct parser parser = {text, &(struct expression_maker){format, origin, arena}};
    do
        vector_push(expressions, parse_expression(&parser));
    while (take(&parser, ","));
    return !parser.failed && !peek(&parser);
}
