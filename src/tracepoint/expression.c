/* Evaluates expressions on an event's raw data. */
#include "tracepoint/expression.h"

#include "base/escape.h"
#include "tracepoint/printer.h"

static uint64_t divide(uint64_t a, uint64_t b, bool is_signed, bool remainder)
{
    if (!b)
        return 0;
    if (!is_signed)
        return remainder ? a % b : a / b;
    if (b == UINT64_MAX) /* the lowest number over -1 would trap */
        return remainder ? 0 : -a;
    return (uint64_t)(remainder ? (int64_t)a % (int64_t)b : (int64_t)a / (int64_t)b);
}

static uint64_t apply(enum binary_operator operation, uint64_t a, uint64_t b, bool is_signed)
{
    int order = is_signed ? COMPARE((int64_t)a, (int64_t)b) : COMPARE(a, b);
    switch (operation) {
    case OPERATOR_LOGICAL_OR:
        return a || b;
    case OPERATOR_LOGICAL_AND:
        return a && b;
    case OPERATOR_EQUAL:
        return order == 0;
    case OPERATOR_UNEQUAL:
        return order != 0;
    case OPERATOR_LESS:
        return order < 0;
    case OPERATOR_AT_MOST:
        return order <= 0;
    case OPERATOR_GREATER:
        return order > 0;
    case OPERATOR_AT_LEAST:
        return order >= 0;
    case OPERATOR_SHIFT_LEFT:
        return a << (b & 63);
    case OPERATOR_SHIFT_RIGHT:
        return is_signed ? (uint64_t)((int64_t)a >> (b & 63)) : a >> (b & 63);
    case OPERATOR_OR:
        return a | b;
    case OPERATOR_XOR:
        return a ^ b;
    case OPERATOR_AND:
        return a & b;
    case OPERATOR_ADD:
        return a + b;
    case OPERATOR_SUBTRACT:
        return a - b;
    case OPERATOR_MULTIPLY:
        return a * b;
    default:
        return divide(a, b, is_signed, operation == OPERATOR_REMAINDER);
    }
}

static uint64_t element_of(struct bytes bytes, uint64_t index, struct c_integer_type type,
                           bool swap)
{
    struct trace_field field = {
        .element_size = type.size, .is_signed = type.is_signed, .swap = swap};
    return index < bytes.size ? trace_field_integer(&field, bytes, index) : 0;
}

static const struct expression *chosen(const struct expression *expression,
                                       const struct evaluation *event)
{
    while (expression->kind == EXPRESSION_CHOICE)
        expression =
            expression->operands[expression_number(expression->operands[0], event) ? 1 : 2];
    return expression;
}

uint64_t expression_number(const struct expression *expression, const struct evaluation *event)
{
    const struct expression *const *operands = expression->operands;
    switch (expression->kind) {
    case EXPRESSION_CONSTANT:
        return expression->value;
    case EXPRESSION_FIELD:
        return trace_field_integer(expression->field, event->raw, expression->value);
    case EXPRESSION_ELEMENT:
        return element_of(expression_bytes(operands[0], event),
                          expression_number(operands[1], event), expression->type,
                          event->origin->swap);
    case EXPRESSION_LENGTH:
        return trace_field_extent(expression->field, event->raw).size;
    case EXPRESSION_CAST:
        return integer_convert(expression_number(operands[0], event), expression->type);
    case EXPRESSION_BINARY: {
        struct c_integer_type type = expression->operand_type;
        uint64_t a = integer_convert(expression_number(operands[0], event), type);
        uint64_t b = integer_convert(expression_number(operands[1], event), type);
        return integer_convert(apply(expression->operation, a, b, type.is_signed),
                               expression->type);
    }
    case EXPRESSION_CHOICE:
        return expression_number(chosen(expression, event), event);
    case EXPRESSION_LITERAL:
    case EXPRESSION_CONTENTS:
        return 1; /* as a condition, an address is true */
    default:
        return 0;
    }
}

struct bytes expression_bytes(const struct expression *expression, const struct evaluation *event)
{
    expression = chosen(expression, event);
    if (expression->kind == EXPRESSION_CONTENTS)
        return trace_field_extent(expression->field, event->raw);
    const char *text = expression->kind == EXPRESSION_LITERAL ? expression->text : "";
    return (struct bytes){(const uint8_t *)text, strlen(text)};
}

static void print_prefixed_hex(uint64_t value, struct output *output)
{
    output_string(output, "0x");
    output_hex(output, value, 0);
}

/* The kernel's helper takes an unsigned integer of the size in `value`. */
static uint64_t symbol_operand(const struct expression *expression, const struct evaluation *event)
{
    return integer_convert(expression_number(expression->operands[0], event),
                           (struct c_integer_type){(uint8_t)expression->value, false});
}

static void print_flags(const struct expression *expression, const struct evaluation *event,
                        struct output *output)
{
    uint64_t all = symbol_operand(expression, event), left = all;
    for (size_t i = 0; left && i < expression->symbol_count; i++) {
        const struct expression_symbol *symbol = &expression->symbols[i];
        if (!symbol->value || (left & symbol->value) != symbol->value)
            continue;
        if (left != all)
            escape_text(output, expression->text);
        escape_text(output, symbol->name);
        left &= ~symbol->value;
    }
    if (left && left != all)
        escape_text(output, expression->text);
    if (left)
        print_prefixed_hex(left, output);
}

static void print_symbolic(const struct expression *expression, const struct evaluation *event,
                           struct output *output)
{
    uint64_t value = symbol_operand(expression, event);
    for (size_t i = 0; i < expression->symbol_count; i++) {
        if (expression->symbols[i].value == value) {
            escape_text(output, expression->symbols[i].name);
            return;
        }
    }
    print_prefixed_hex(value, output);
}

static void print_hex(const struct expression *expression, const struct evaluation *event,
                      struct output *output)
{
    struct bytes bytes = expression_bytes(expression->operands[0], event);
    uint64_t count = expression_number(expression->operands[1], event);
    for (size_t i = 0; i < MIN(count, bytes.size); i++) {
        output_string(output, i ? expression->text : "");
        output_hex(output, bytes.data[i] >> 4, 0);
        output_hex(output, bytes.data[i] & 15, 0);
    }
}

static void print_array(const struct expression *expression, const struct evaluation *event,
                        struct output *output)
{
    struct bytes bytes = expression_bytes(expression->operands[0], event);
    uint64_t count = expression_number(expression->operands[1], event);
    uint64_t size = expression_number(expression->operands[2], event);
    struct c_integer_type type = {size == 2 || size == 4 || size == 8 ? (uint8_t)size : 1, false};
    for (size_t i = 0; i < MIN(count, bytes.size / type.size); i++) {
        output_string(output, i ? " " : "");
        output_unsigned(output, element_of(bytes, i, type, event->origin->swap), 0);
    }
}

static int compare_address(const void *key, const void *item)
{
    return COMPARE(*(const uint64_t *)key, ((const struct trace_string *)item)->address);
}

static void print_kernel_string(uint64_t address, const struct trace_origin *origin,
                                struct output *output)
{
    const struct trace_string *string =
        origin->strings.count ? bsearch(&address, origin->strings.items, origin->strings.count,
                                        sizeof *string, compare_address)
                              : NULL;
    if (string)
        escape_text(output, string->text);
    else
        output_hex(output, address, 0);
}

void expression_print(const struct expression *expression, const struct evaluation *event,
                      size_t limit, struct output *output)
{
    expression = chosen(expression, event);
    switch (expression->kind) {
    case EXPRESSION_LITERAL:
    case EXPRESSION_CONTENTS: {
        struct bytes bytes = expression_bytes(expression, event);
        const char *text = (const char *)bytes.data;
        escape_text_bytes(output, text, strnlen(text, MIN(bytes.size, limit)));
        break;
    }
    case EXPRESSION_FLAGS:
        print_flags(expression, event, output);
        break;
    case EXPRESSION_SYMBOLIC:
        print_symbolic(expression, event, output);
        break;
    case EXPRESSION_HEX:
        print_hex(expression, event, output);
        break;
    case EXPRESSION_ARRAY:
        print_array(expression, event, output);
        break;
    case EXPRESSION_BITMASK:
    case EXPRESSION_CPUMASK:
        bitmap_print(trace_field_extent(expression->field, event->raw), SIZE_MAX,
                     expression->kind == EXPRESSION_CPUMASK, event->origin, output);
        break;
    default:
        print_kernel_string(expression_number(expression, event), event->origin, output);
    }
}
