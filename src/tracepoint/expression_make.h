/* Makes the nodes of an expression: gives them C's types, and folds constants. Operands that do not
 * fit give the unknown expression, never NULL. Private to this folder. */
#pragma once

#include "tracepoint/expression.h"

#define DEEPEST_EXPRESSION 200
#define C_INT_TYPE ((struct c_integer_type){4, true})

struct expression_maker {
    const struct trace_format *format;
    const struct trace_origin *origin;
    struct arena *arena; /* owns the nodes */
};

extern const struct expression unknown_expression;

/* Stores a node, or what it comes to if its operands are unknown or constant. */
const struct expression *make_node(const struct expression_maker *maker, struct expression node);
const struct expression *make_constant(const struct expression_maker *maker, uint64_t value,
                                       struct c_integer_type type);
const struct expression *make_binary(const struct expression_maker *maker,
                                     enum binary_operator operation, const struct expression *left,
                                     const struct expression *right);
const struct expression *make_element(const struct expression_maker *maker,
                                      const struct expression *array,
                                      const struct expression *index);
/* An integer's own bytes are its contents. */
const struct expression *make_field(const struct expression_maker *maker, const char *name,
                                    enum expression_kind kind);
/* `prefix` is one of C's unary operators. */
const struct expression *make_prefixed(const struct expression_maker *maker, char prefix,
                                       const struct expression *operand);
/* With `pointer`, `type` is what it points at. */
const struct expression *make_cast(const struct expression_maker *maker,
                                   const struct expression *operand, struct c_integer_type type,
                                   bool pointer);
const struct expression *make_choice(const struct expression_maker *maker,
                                     const struct expression *condition,
                                     const struct expression *yes, const struct expression *no);
