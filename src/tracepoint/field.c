#include "base/escape.h"
#include "tracepoint/printer.h"

const struct trace_field *trace_format_field(const struct trace_format *format, const char *name)
{
    for (size_t i = 0; i < format->field_count; i++) {
        if (!strcmp(format->fields[i].name, name))
            return &format->fields[i];
    }
    return NULL;
}

uint64_t trace_field_signed_bits(const struct trace_field *field, struct bytes raw)
{
    struct trace_field whole = *field;
    whole.sign_shift = 0;
    uint64_t raised = trace_field_integer(&whole, raw, 0) << field->sign_shift;
    return (uint64_t)((int64_t)raised >> field->sign_shift);
}

struct bytes trace_field_extent(const struct trace_field *field, struct bytes raw)
{
    const struct bytes nothing = {(const uint8_t *)"", 0};
    size_t offset = field->offset, size = field->size;
    if (offset + size > raw.size || !raw.size)
        return nothing;
    if (field->place != TRACE_FIELD_INLINE) {
        uint32_t location = load_u32(raw.data + offset, field->swap);
        offset = (location & 0xffff) + (field->place == TRACE_FIELD_REL_LOC ? offset + size : 0);
        size = location >> 16;
    } else if (!size) {
        size = raw.size - offset; /* a flexible array */
    }
    return offset + size > raw.size ? nothing : (struct bytes){raw.data + offset, size};
}

struct bytes trace_field_bytes(const struct trace_field *field, struct bytes raw)
{
    struct bytes bytes = trace_field_extent(field, raw);
    if (field->kind == TRACE_FIELD_STRING)
        bytes.size = strnlen((const char *)bytes.data, bytes.size);
    return bytes;
}

static void print_integer(const struct trace_field *field, uint64_t value, struct output *output)
{
    /* An unsigned long this large is an address or a mask, never a count. */
    if (field->kind == TRACE_FIELD_POINTER || (!field->is_signed && value >> 46)) {
        output_string(output, "0x");
        output_hex(output, value, 0);
    } else if (field->is_signed) {
        output_signed(output, (int64_t)value, 0);
    } else {
        output_unsigned(output, value, 0);
    }
}

void trace_field_print(const struct trace_field *field, struct bytes raw, struct output *output)
{
    if (field->kind == TRACE_FIELD_INTEGER || field->kind == TRACE_FIELD_POINTER) {
        print_integer(field, trace_field_integer(field, raw, 0), output);
        return;
    }
    struct bytes bytes = trace_field_bytes(field, raw);
    if (field->kind == TRACE_FIELD_STRING) {
        escape_text_bytes(output, (const char *)bytes.data, bytes.size);
        return;
    }
    struct trace_field element = *field;
    element.offset = 0;
    output_char(output, '[');
    for (size_t i = 0; i < bytes.size / field->element_size; i++) {
        if (i)
            output_char(output, ',');
        print_integer(field, trace_field_integer(&element, bytes, i), output);
    }
    output_char(output, ']');
}
