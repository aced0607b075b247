/* Compiles a print format into steps, each some text and then a conversion, and runs them. */
#include "tracepoint/printer.h"

#include <ctype.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/digits.h"
#include "base/escape.h"
#include "tracepoint/expression.h"

#define WIDEST 1024
#define LONGEST_PRINT_FORMAT ((size_t)256 << 10)
#define NO_PRECISION (-1)
/* Every text has this much padding, so that a short one is copied without a call. */
#define SHORT_TEXT 16

enum step_action {
    STEP_TEXT_ONLY,
    /* Numbers with no flags, width or precision, which most are. */
    STEP_SIGNED,
    STEP_UNSIGNED,
    STEP_HEX,
    STEP_GENERAL,
};

struct conversion {
    char letter;
    bool left, zeros, alternate, plus, blank;
    int width, precision;
    const struct expression *width_argument, *precision_argument;
    const char *variant; /* of %p */
};

struct step {
    const char *text;
    size_t text_size;
    enum step_action action;
    struct c_integer_type type;
    const struct expression *argument;
    size_t word_end; /* if the number is 64 bits of the event just as they are: where they end */
    struct conversion conversion;
};

enum printer_state {
    PRINTER_NEW,
    PRINTER_COMPILED,
    PRINTER_UNUSABLE
};

struct trace_printer {
    _Atomic enum printer_state state; /* once past PRINTER_NEW, nothing here changes */
    VECTOR(struct step) steps;
    const char *source;
    const struct trace_origin *origin;
    struct arena arena;
    pthread_mutex_t lock;
};

struct trace_printer *trace_printer_create(const char *print_format,
                                           const struct trace_origin *origin)
{
    struct trace_printer *printer = NEW(struct trace_printer);
    printer->source = print_format;
    printer->origin = origin;
    pthread_mutex_init(&printer->lock, NULL);
    return printer;
}

void trace_printer_destroy(struct trace_printer *printer)
{
    pthread_mutex_destroy(&printer->lock);
    vector_deinit(&printer->steps);
    arena_deinit(&printer->arena);
    free(printer);
}

struct compiler {
    struct trace_printer *printer;
    const char *at;
    expression_list arguments;
    size_t used;
    bool failed;
};

static const struct expression *next_argument(struct compiler *compiler)
{
    const struct expression *argument = compiler->used < compiler->arguments.count
                                            ? compiler->arguments.items[compiler->used++]
                                            : NULL;
    compiler->failed |= !argument || argument->kind == EXPRESSION_UNKNOWN;
    return argument;
}

static int compile_amount(struct compiler *compiler, const struct expression **argument)
{
    if (*compiler->at == '*') {
        compiler->at++;
        *argument = next_argument(compiler);
    }
    int amount = 0;
    for (; isdigit((unsigned char)*compiler->at); compiler->at++)
        amount = MIN(amount * 10 + (*compiler->at - '0'), WIDEST);
    return amount;
}

static uint8_t compile_size(struct compiler *compiler)
{
    uint8_t size = 4;
    for (char last = 0; *compiler->at && strchr("hlLqjzZt", *compiler->at);
         last = *compiler->at++) {
        char letter = *compiler->at;
        if (letter == 'h')
            size = last == 'h' ? 1 : 2;
        else if (strchr("Lqj", letter) || last == 'l')
            size = 8;
        else
            size = (uint8_t)compiler->printer->origin->long_size;
    }
    return size;
}

/* From just after the percent sign. */
static void compile_conversion(struct compiler *compiler, struct step *step)
{
    struct conversion *conversion = &step->conversion;
    const char *start = compiler->at;
    for (; *compiler->at && strchr("-0#+ ", *compiler->at); compiler->at++) {
        conversion->left |= *compiler->at == '-';
        conversion->zeros |= *compiler->at == '0';
        conversion->alternate |= *compiler->at == '#';
        conversion->plus |= *compiler->at == '+';
        conversion->blank |= *compiler->at == ' ';
    }
    conversion->width = compile_amount(compiler, &conversion->width_argument);
    conversion->precision = NO_PRECISION;
    if (*compiler->at == '.') {
        compiler->at++;
        conversion->precision = compile_amount(compiler, &conversion->precision_argument);
    }
    bool plain = compiler->at == start;
    step->type.size = compile_size(compiler);
    char letter = conversion->letter = *compiler->at;
    if (!letter || !strchr("diuxXocsp", letter)) {
        compiler->failed = true;
        return;
    }
    const char *variant = ++compiler->at;
    while (letter == 'p' && isalnum((unsigned char)*compiler->at))
        compiler->at++;
    conversion->variant =
        arena_substring(&compiler->printer->arena, variant, (size_t)(compiler->at - variant));
    /* The address of a struct page depends on kernel variables, and its frame number follows. */
    if (letter == 'p' && !*conversion->variant && compiler->used < compiler->arguments.count &&
        compiler->arguments.items[compiler->used]->kind == EXPRESSION_UNKNOWN) {
        static const struct expression question_mark = {EXPRESSION_LITERAL, .text = "?"};
        compiler->arguments.items[compiler->used] = &question_mark;
        letter = conversion->letter = 's';
    }
    step->argument = next_argument(compiler);
    step->type.is_signed = letter == 'd' || letter == 'i';
    step->action = STEP_GENERAL;
    if (plain && step->type.is_signed)
        step->action = STEP_SIGNED;
    else if (plain && (letter == 'u' || letter == 'x'))
        step->action = letter == 'u' ? STEP_UNSIGNED : STEP_HEX;
}

static void compile_step(struct compiler *compiler)
{
    size_t length = strcspn(compiler->at, "%");
    bool converts = compiler->at[length], doubled = converts && compiler->at[length + 1] == '%';
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    escape_text_bytes(&text, compiler->at, length + doubled);
    compiler->at += length + converts + doubled;
    struct step step = {.text_size = text.size};
    output_repeat(&text, '\0', SHORT_TEXT);
    step.text = arena_copy(&compiler->printer->arena, text.data, text.size);
    if (converts && !doubled)
        compile_conversion(compiler, &step);
    const struct expression *argument = step.argument;
    if (argument && argument->kind == EXPRESSION_FIELD && argument->field->element_size == 8 &&
        step.type.size == 8 && !argument->field->swap && !argument->field->sign_shift)
        step.word_end = argument->field->offset + (argument->value + 1) * 8;
    vector_push(&compiler->printer->steps, step);
}

static bool compile(const struct trace_format *format)
{
    struct trace_printer *printer = format->printer;
    struct compiler compiler = {printer, .used = 1};
    compiler.failed = strlen(printer->source) > LONGEST_PRINT_FORMAT ||
                      !expressions_parse(printer->source, format, printer->origin, &printer->arena,
                                         &compiler.arguments) ||
                      compiler.arguments.items[0]->kind != EXPRESSION_LITERAL;
    compiler.at = compiler.failed ? "" : compiler.arguments.items[0]->text;
    while (*compiler.at && !compiler.failed)
        compile_step(&compiler);
    vector_deinit(&compiler.arguments);
    return !compiler.failed;
}

bool trace_format_is_printable(const struct trace_format *format)
{
    struct trace_printer *printer = format->printer;
    if (!printer)
        return false;
    if (UNLIKELY(printer->state == PRINTER_NEW)) {
        pthread_mutex_lock(&printer->lock);
        if (printer->state == PRINTER_NEW)
            printer->state = compile(format) ? PRINTER_COMPILED : PRINTER_UNUSABLE;
        pthread_mutex_unlock(&printer->lock);
    }
    return printer->state == PRINTER_COMPILED;
}

static const char *integer_prefix(const struct conversion *conversion, uint64_t value,
                                  bool is_signed)
{
    if (is_signed)
        return (int64_t)value < 0 ? "-" : conversion->plus ? "+" : conversion->blank ? " " : "";
    if (!conversion->alternate || !value || conversion->letter == 'u')
        return "";
    return conversion->letter == 'x' ? "0x" : conversion->letter == 'X' ? "0X" : "0";
}

static void print_integer(const struct conversion *conversion, uint64_t value, bool is_signed,
                          struct output *output)
{
    const char *prefix = integer_prefix(conversion, value, is_signed);
    const char *alphabet = conversion->letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned shift = conversion->letter == 'o' ? 3 : tolower(conversion->letter) == 'x' ? 4 : 0;
    char digits[24], *end = digits + sizeof digits, *first = end;
    if (*prefix == '-')
        value = -value;
    do {
        *--first = alphabet[shift ? value & ((1U << shift) - 1) : value % 10];
        value = shift ? value >> shift : value / 10;
    } while (value);

    long zeros = MAX(conversion->precision - (end - first), 0);
    long padding = conversion->width - (end - first) - zeros - (long)strlen(prefix);
    if (conversion->zeros && !conversion->left && conversion->precision < 0) {
        zeros = padding;
        padding = 0;
    }
    output_repeat(output, ' ', conversion->left ? 0 : padding);
    output_string(output, prefix);
    output_repeat(output, '0', zeros);
    output_bytes(output, first, (size_t)(end - first));
    output_repeat(output, ' ', conversion->left ? padding : 0);
}

static void print_text(const struct conversion *conversion, const struct expression *argument,
                       const struct evaluation *event, struct output *output)
{
    if (conversion->letter == 's') {
        size_t limit = conversion->precision < 0 ? SIZE_MAX : (size_t)conversion->precision;
        expression_print(argument, event, limit, output);
    } else if (conversion->letter == 'p') {
        pointer_print(conversion->variant, argument, (size_t)conversion->width, event, output);
    } else {
        char character = (char)expression_number(argument, event);
        escape_text_bytes(output, &character, character != '\0');
    }
}

static void print_general(const struct step *step, const struct evaluation *event,
                          struct output *output)
{
    struct conversion conversion = step->conversion;
    bool width_is_size = conversion.variant[0] == 'b' || conversion.variant[0] == 'h';
    if (conversion.width_argument) {
        int64_t width = (int32_t)expression_number(conversion.width_argument, event);
        conversion.left |= width < 0;
        conversion.width = (int)MIN(imaxabs(width), width_is_size ? INT32_MAX : WIDEST);
    }
    if (conversion.precision_argument)
        conversion.precision = (int32_t)expression_number(conversion.precision_argument, event);

    if (conversion.letter != 's' && conversion.letter != 'p' && conversion.letter != 'c') {
        conversion.precision = MIN(conversion.precision, WIDEST);
        print_integer(&conversion,
                      integer_convert(expression_number(step->argument, event), step->type),
                      step->type.is_signed, output);
    } else if (!conversion.width || width_is_size) {
        print_text(&conversion, step->argument, event, output);
    } else {
        AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
        print_text(&conversion, step->argument, event, &text);
        escape_text_padded(output, output_as_string(&text),
                           conversion.left ? -conversion.width : conversion.width);
    }
}

static void print_fields(const struct trace_format *format, struct bytes raw, struct output *output)
{
    const char *separator = "";
    for (size_t i = 0; i < format->field_count; i++) {
        const struct trace_field *field = &format->fields[i];
        if (field->common)
            continue;
        output_string(output, separator);
        output_string(output, field->name);
        output_char(output, '=');
        trace_field_print(field, raw, output);
        separator = " ";
    }
}

static ALWAYS_INLINE uint64_t step_number(const struct step *step, const struct evaluation *event)
{
    const struct expression *argument = step->argument;
    if (LIKELY(step->word_end && step->word_end <= event->raw.size))
        return load_u64(event->raw.data + step->word_end - 8, false);
    return integer_convert(LIKELY(argument->kind == EXPRESSION_FIELD)
                               ? trace_field_integer(argument->field, event->raw, argument->value)
                               : expression_number(argument, event),
                           step->type);
}

/* Gives the first step that is not plain. The place in the output stays in a register meanwhile. */
static ALWAYS_INLINE const struct step *print_plain_steps(const struct step *step,
                                                          const struct step *end,
                                                          const struct evaluation *event,
                                                          struct output *output)
{
    char *start = output_reserve(output, (size_t)(end - step) * (SHORT_TEXT + DIGITS_ROOM));
    char *at = start;
    for (; step < end && step->action != STEP_GENERAL && step->text_size <= SHORT_TEXT; step++) {
        memcpy(at, step->text, SHORT_TEXT);
        at += step->text_size;
        if (step->action == STEP_HEX)
            at = put_hex(at, step_number(step, event));
        else if (step->action == STEP_SIGNED)
            at = put_signed(at, (int64_t)step_number(step, event));
        else if (step->action == STEP_UNSIGNED)
            at = put_unsigned(at, step_number(step, event));
    }
    output->size += (size_t)(at - start);
    return step;
}

void trace_format_print(const struct trace_format *format, struct bytes raw,
                        const struct trace_symbolizer *symbolizer, struct output *output)
{
    if (UNLIKELY(!trace_format_is_printable(format))) {
        print_fields(format, raw, output);
        return;
    }
    const struct evaluation event = {raw, format->printer->origin, symbolizer};
    const struct step *step = format->printer->steps.items;
    const struct step *end = step + format->printer->steps.count;
    for (; (step = print_plain_steps(step, end, &event, output)) < end; step++) {
        output_bytes(output, step->text, step->text_size);
        if (step->action != STEP_TEXT_ONLY)
            print_general(step, &event, output);
    }
}
