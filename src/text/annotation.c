#include "text/annotation.h"

#include "base/escape.h"
#include "base/file.h"

#define SUMMARY_LINES 5
#define AMOUNT_WIDTH 8
#define PERIOD_WIDTH 12
#define BYTES_SHOWN 10
#define TAB_WIDTH 4

static int amount_width(const struct annotation_style *style)
{
    return style->show_period ? PERIOD_WIDTH : AMOUNT_WIDTH;
}

static void print_amount(struct output *output, const struct annotation *annotation,
                         struct amount amount, const struct annotation_style *style)
{
    struct amount whole = style->global_percent ? annotation->whole : annotation->amount;
    double percent = style->percent_of_samples ? percent_of(amount.count, whole.count)
                                               : percent_of(amount.weight, whole.weight);
    bool coloured = style->colour && percent > 0.5;
    output_string(output, !coloured ? "" : percent >= 5 ? "\033[31m" : "\033[32m");
    if (!amount.count)
        output_repeat(output, ' ', amount_width(style));
    else if (style->show_period || style->show_samples)
        output_unsigned(output, style->show_period ? amount.weight : amount.count,
                        amount_width(style));
    else
        output_printf(output, "%*.2f", AMOUNT_WIDTH, percent);
    output_string(output, coloured ? "\033[m : " : " : ");
}

static void print_source_text(struct output *output, const char *text)
{
    for (text += strspn(text, " \t"); *text;) {
        size_t length = strcspn(text, "\t");
        escape_text_bytes(output, text, length);
        text += length;
        if (*text) {
            output_repeat(output, ' ', TAB_WIDTH);
            text++;
        }
    }
}

/* One row, escaped and without a newline. */
static void annotation_print_line(struct output *output, const struct annotated_line *line,
                                  const struct annotation_style *style)
{
    escape_text(output, style->full_paths ? line->file : path_base_name(line->file));
    output_printf(output, ":%" PRIu32, line->number);
    if (line->inlined) {
        output_string(output, " (");
        escape_text(output, line->inlined);
        output_char(output, ')');
    }
    if (line->text) {
        output_string(output, "  ");
        print_source_text(output, line->text);
    }
}

static void print_bytes(struct output *output, struct bytes bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        output_printf(output, "%02x", bytes.data[i]);
}

static void annotation_print_instruction(struct output *output,
                                         const struct annotated_instruction *instruction,
                                         const struct annotation_style *style)
{
    output_string(output, instruction->is_jumped_to ? "  > " : "    ");
    output_hex(output, instruction->address, 6);
    if (!instruction->bytes.size)
        return;
    output_string(output, ":  ");
    if (style->show_bytes) {
        print_bytes(output, instruction->bytes);
        output_repeat(output, ' ', 2 * (BYTES_SHOWN - (long)instruction->bytes.size));
        output_char(output, ' ');
    }
    if (*instruction->operands)
        output_printf(output, "%-7s %s", instruction->mnemonic, instruction->operands);
    else
        output_string(output, instruction->mnemonic);
    if (instruction->target_kind == TARGET_DATA)
        output_printf(output, "  # 0x%" PRIx64, instruction->target);
    if (instruction->target_name) {
        output_string(output, " <");
        escape_text(output, instruction->target_name);
        output_char(output, '>');
    }
}

static void print_heading(struct output *output, const char *title,
                          const struct annotation_style *style)
{
    const char *unit = style->show_period ? "Period" : style->show_samples ? "Samples" : "Percent";
    output_printf(output, "\n%*s | %s\n", amount_width(style), unit, title);
}

static void print_summary(struct output *output, const struct annotation *annotation,
                          const struct annotation_style *style)
{
    size_t most = style->all_lines || !annotation->instructions.count ? SIZE_MAX : SUMMARY_LINES;
    for (size_t i = 0; i < MIN(annotation->lines.count, most); i++) {
        const struct annotated_line *line = annotation->lines.items[i];
        if (!line->amount.count)
            break;
        if (!i)
            print_heading(output, "Hottest lines", style);
        print_amount(output, annotation, line->amount, style);
        annotation_print_line(output, line, style);
        output_char(output, '\n');
    }
}

void annotation_print(struct output *output, const struct annotation *annotation,
                      const struct annotation_style *style)
{
    output_string(output, "# ");
    escape_text(output, annotation->function);
    output_string(output, " in ");
    escape_text(output, annotation->object);
    output_printf(output, ": %" PRIu64 " sample%s, ", annotation->amount.count,
                  plural(annotation->amount.count));
    output_percent(output, annotation->amount.weight, annotation->whole.weight, 0);
    output_string(output, " of ");
    escape_text(output, annotation->event);
    output_char(output, '\n');
    if (!style->no_source || !annotation->instructions.count)
        print_summary(output, annotation, style);
    if (annotation->instructions.count)
        print_heading(output,
                      annotation->instructions.items[0].bytes.size ? "Code" : "Sampled addresses",
                      style);
    const struct annotated_line *previous = NULL;
    vector_for_each (instruction, &annotation->instructions) {
        if (!style->no_source && instruction->line && instruction->line != previous) {
            print_amount(output, annotation, (struct amount){0}, style);
            output_string(output, style->colour ? "\033[34m" : "");
            annotation_print_line(output, instruction->line, style);
            output_string(output, style->colour ? "\033[m\n" : "\n");
        }
        previous = instruction->line;
        print_amount(output, annotation, instruction->amount, style);
        annotation_print_instruction(output, instruction, style);
        output_char(output, '\n');
    }
    output_char(output, '\n');
}

static void json_amount(struct json *json, struct amount amount)
{
    json_unsigned(json, "samples", amount.count);
    json_unsigned(json, "period", amount.weight);
}

/* As a string, because a kernel's addresses do not survive in a double. */
static void json_address(struct json *json, const char *key, uint64_t address)
{
    AUTO_FREE char *text = xasprintf("0x%" PRIx64, address);
    json_string(json, key, text);
}

static void json_instruction(struct json *json, const struct annotated_instruction *instruction)
{
    static const char *const kinds[] = {
        [TARGET_JUMP] = "jump", [TARGET_CALL] = "call", [TARGET_DATA] = "data"};
    json_begin_object(json, NULL);
    json_address(json, "address", instruction->address);
    json_amount(json, instruction->amount);
    if (instruction->bytes.size) {
        AUTO_OUTPUT struct output bytes = OUTPUT_MEMORY;
        print_bytes(&bytes, instruction->bytes);
        json_string(json, "bytes", output_as_string(&bytes));
        json_string(json, "mnemonic", instruction->mnemonic);
        json_string(json, "operands", instruction->operands);
    }
    if (instruction->target_kind) {
        json_begin_object(json, "target");
        json_string(json, "kind", kinds[instruction->target_kind]);
        json_address(json, "address", instruction->target);
        json_string(json, "name", instruction->target_name);
        json_end_object(json);
    }
    if (instruction->line) {
        json_string(json, "file", instruction->line->file);
        json_unsigned(json, "line", instruction->line->number);
    }
    json_end_object(json);
}

void annotation_json(struct json *json, const struct annotation *annotation)
{
    json_begin_object(json, NULL);
    json_string(json, "symbol", annotation->function);
    json_string(json, "dso", annotation->object);
    json_string(json, "event", annotation->event);
    json_amount(json, annotation->amount);
    json_double(json, "percent", percent_of(annotation->amount.weight, annotation->whole.weight),
                2);
    json_begin_array(json, "lines");
    vector_for_each (line, &annotation->lines) {
        json_begin_object(json, NULL);
        json_string(json, "file", (*line)->file);
        json_unsigned(json, "line", (*line)->number);
        json_string(json, "text", (*line)->text);
        json_string(json, "inlined", (*line)->inlined);
        json_amount(json, (*line)->amount);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "instructions");
    vector_for_each (instruction, &annotation->instructions)
        json_instruction(json, instruction);
    json_end_array(json);
    json_end_object(json);
}
