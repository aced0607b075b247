/* The C expressions of a print format, as immutable trees. Private to this folder. */
#pragma once

#include "tracepoint/format_text.h"

enum expression_kind {
    /* Something that only the kernel could evaluate, and whatever depends on it. */
    EXPRESSION_UNKNOWN,
    /* Numbers */
    EXPRESSION_CONSTANT,
    EXPRESSION_FIELD,   /* `value` is the index of an inline array's element */
    EXPRESSION_ELEMENT, /* of bytes [0], at index [1] */
    EXPRESSION_LENGTH,
    EXPRESSION_CAST,
    EXPRESSION_BINARY,
    /* Of the type of its branches */
    EXPRESSION_CHOICE,
    /* Bytes */
    EXPRESSION_LITERAL,
    EXPRESSION_CONTENTS,
    /* Text */
    EXPRESSION_FLAGS,
    EXPRESSION_SYMBOLIC,
    EXPRESSION_HEX,
    EXPRESSION_ARRAY,
    EXPRESSION_BITMASK,
    EXPRESSION_CPUMASK,
};

enum binary_operator {
    OPERATOR_LOGICAL_OR,
    OPERATOR_LOGICAL_AND,
    OPERATOR_EQUAL,
    OPERATOR_UNEQUAL,
    OPERATOR_LESS,
    OPERATOR_AT_MOST,
    OPERATOR_GREATER,
    OPERATOR_AT_LEAST, /* the last that gives a truth value */
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_OR,
    OPERATOR_XOR,
    OPERATOR_AND,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
};

struct expression_symbol {
    uint64_t value;
    const char *name;
};

struct expression {
    enum expression_kind kind;
    enum binary_operator operation;
    struct c_integer_type type;         /* of the number, or of an element of the bytes */
    struct c_integer_type operand_type; /* what a binary operator converts its operands to */
    unsigned height;
    uint64_t value;
    const struct trace_field *field;
    const char *text; /* a literal, or the separator of flags or of hexadecimal bytes */
    const struct expression *operands[3];
    const struct expression_symbol *symbols;
    size_t symbol_count;
};

typedef VECTOR(const struct expression *) expression_list;

/* Parses expressions separated by commas into trees in `arena`. False for bad syntax. */
bool expressions_parse(const char *text, const struct trace_format *format,
                       const struct trace_origin *origin, struct arena *arena,
                       expression_list *expressions);

struct evaluation {
    struct bytes raw;
    const struct trace_origin *origin;
    const struct trace_symbolizer *symbolizer;
};

/* Converts as C does. A size of 0 changes nothing. */
static inline uint64_t integer_convert(uint64_t value, struct c_integer_type type)
{
    unsigned unused = (64 - 8U * type.size) & 63;
    value <<= unused;
    return type.is_signed ? (uint64_t)((int64_t)value >> unused) : value >> unused;
}

/* Each of these accepts any expression, and gives 0 or nothing where the type does not fit. */
uint64_t expression_number(const struct expression *expression, const struct evaluation *event);
struct bytes expression_bytes(const struct expression *expression, const struct evaluation *event);
/* As %s does, with at most `limit` bytes of a string. */
void expression_print(const struct expression *expression, const struct evaluation *event,
                      size_t limit, struct output *output);

/* The set bits of a kernel bitmap, as "0-3,8" or as groups of hexadecimal digits. */
void bitmap_print(struct bytes bitmap, size_t bits, bool as_list, const struct trace_origin *origin,
                  struct output *output);
/* As the kernel's %p followed by the letters of `variant`. `width` counts the bits or bytes. */
void pointer_print(const char *variant, const struct expression *argument, size_t width,
                   const struct evaluation *event, struct output *output);
