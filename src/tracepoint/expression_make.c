#include "tracepoint/expression_make.h"

const struct expression unknown_expression = {.kind = EXPRESSION_UNKNOWN};

static bool is_bytes(const struct expression *expression)
{
    return expression->kind == EXPRESSION_CONTENTS || expression->kind == EXPRESSION_LITERAL;
}

const struct expression *make_node(const struct expression_maker *maker, struct expression node)
{
    bool constant = node.kind == EXPRESSION_CAST || node.kind == EXPRESSION_BINARY;
    for (size_t i = 0; i < ARRAY_SIZE(node.operands) && node.operands[i]; i++) {
        const struct expression *operand = node.operands[i];
        if (operand->kind == EXPRESSION_UNKNOWN || operand->height >= DEEPEST_EXPRESSION)
            return &unknown_expression;
        constant &= operand->kind == EXPRESSION_CONSTANT;
        node.height = MAX(node.height, operand->height + 1);
    }
    if (constant) {
        uint64_t value = expression_number(&node, &(struct evaluation){.origin = maker->origin});
        node = (struct expression){EXPRESSION_CONSTANT, .type = node.type, .value = value};
    }
    return arena_copy(maker->arena, &node, sizeof node);
}

const struct expression *make_constant(const struct expression_maker *maker, uint64_t value,
                                       struct c_integer_type type)
{
    return make_node(maker, (struct expression){EXPRESSION_CONSTANT, .type = type, .value = value});
}

static struct c_integer_type promoted(struct c_integer_type type)
{
    return type.size < C_INT_TYPE.size ? C_INT_TYPE : type;
}

static struct c_integer_type common_type(struct c_integer_type a, struct c_integer_type b)
{
    a = promoted(a);
    b = promoted(b);
    if (a.size != b.size)
        return a.size > b.size ? a : b;
    return (struct c_integer_type){a.size, a.is_signed && b.is_signed};
}

const struct expression *make_binary(const struct expression_maker *maker,
                                     enum binary_operator operation, const struct expression *left,
                                     const struct expression *right)
{
    if (is_bytes(left) || is_bytes(right))
        return &unknown_expression;
    bool shift = operation == OPERATOR_SHIFT_LEFT || operation == OPERATOR_SHIFT_RIGHT;
    struct c_integer_type type = common_type(left->type, shift ? C_INT_TYPE : right->type);
    return make_node(maker,
                     (struct expression){EXPRESSION_BINARY, operation,
                                         .type = operation <= OPERATOR_AT_LEAST ? C_INT_TYPE : type,
                                         .operand_type = type, .operands = {left, right}});
}

const struct expression *make_element(const struct expression_maker *maker,
                                      const struct expression *array,
                                      const struct expression *index)
{
    if (array->kind != EXPRESSION_CONTENTS || !array->type.size)
        return &unknown_expression;
    const struct trace_field *field = array->field;
    if (field->place == TRACE_FIELD_INLINE && index->kind == EXPRESSION_CONSTANT &&
        array->type.size == field->element_size && array->type.is_signed == field->is_signed &&
        index->value < field->size / field->element_size)
        return make_node(maker, (struct expression){EXPRESSION_FIELD, .type = array->type,
                                                    .field = field, .value = index->value});
    return make_node(maker, (struct expression){EXPRESSION_ELEMENT, .type = array->type,
                                                .operands = {array, index}});
}

const struct expression *make_field(const struct expression_maker *maker, const char *name,
                                    enum expression_kind kind)
{
    const struct trace_field *field = trace_format_field(maker->format, name);
    if (!field)
        return &unknown_expression;
    if (kind == EXPRESSION_FIELD && field->kind >= TRACE_FIELD_STRING)
        kind = EXPRESSION_CONTENTS;
    struct c_integer_type type = {(uint8_t)field->element_size, field->is_signed};
    return make_node(maker,
                     (struct expression){kind, .field = field,
                                         .type = kind == EXPRESSION_LENGTH ? C_INT_TYPE : type});
}

const struct expression *make_prefixed(const struct expression_maker *maker, char prefix,
                                       const struct expression *operand)
{
    const struct expression *constant =
        make_constant(maker, prefix == '~' ? UINT64_MAX : 0, C_INT_TYPE);
    switch (prefix) {
    case '-':
        return make_binary(maker, OPERATOR_SUBTRACT, constant, operand);
    case '~':
        return make_binary(maker, OPERATOR_XOR, constant, operand);
    case '!':
        return make_binary(maker, OPERATOR_EQUAL, constant, operand);
    case '*':
        return make_element(maker, operand, constant);
    case '&':
        if (operand->kind == EXPRESSION_FIELD && !operand->value)
            return make_node(maker, (struct expression){EXPRESSION_CONTENTS, .type = operand->type,
                                                        .field = operand->field});
        return is_bytes(operand) ? operand : &unknown_expression;
    default:
        return operand;
    }
}

const struct expression *make_cast(const struct expression_maker *maker,
                                   const struct expression *operand, struct c_integer_type type,
                                   bool pointer)
{
    if (is_bytes(operand)) {
        struct expression retyped = *operand;
        retyped.type = type;
        return make_node(maker, retyped);
    }
    if (pointer)
        type = (struct c_integer_type){(uint8_t)maker->origin->long_size, false};
    if (!type.size || operand->kind >= EXPRESSION_LITERAL || (pointer && !operand->type.size))
        return operand;
    return make_node(maker,
                     (struct expression){EXPRESSION_CAST, .type = type, .operands = {operand}});
}

const struct expression *make_choice(const struct expression_maker *maker,
                                     const struct expression *condition,
                                     const struct expression *yes, const struct expression *no)
{
    if (condition->kind == EXPRESSION_CONSTANT)
        return condition->value ? yes : no;
    return make_node(maker, (struct expression){EXPRESSION_CHOICE,
                                                .type = common_type(yes->type, no->type),
                                                .operands = {condition, yes, no}});
}
