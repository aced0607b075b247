#include "export/trace_fields.h"

#include "tracepoint/format.h"

void json_address(struct json *json, const char *key, uint64_t address)
{
    char text[2 + 16];
    size_t at = sizeof text;
    do
        text[--at] = "0123456789abcdef"[address & 15];
    while (address >>= 4);
    text[--at] = 'x';
    text[--at] = '0';
    json_string_bytes(json, key, text + at, sizeof text - at);
}

static void put_integer(struct json *json, const char *key, const struct trace_field *field,
                        uint64_t value)
{
    if (field->is_signed)
        json_signed(json, key, (int64_t)value);
    else
        json_unsigned(json, key, value);
}

static void put_array(struct json *json, const struct trace_field *field, struct bytes contents)
{
    struct trace_field element = *field;
    element.offset = 0;
    json_begin_array(json, field->name);
    for (size_t i = 0; field->element_size && i < contents.size / field->element_size; i++)
        put_integer(json, NULL, field, trace_field_integer(&element, contents, i));
    json_end_array(json);
}

void json_trace_fields(struct json *json, const struct sample *sample)
{
    const struct trace_format *format = sample->event->format;
    if (!format || sample->event != sample->layout || !sample->raw.size)
        return;
    for (const struct trace_field *field = format->fields;
         field < format->fields + format->field_count; field++) {
        if (field->common)
            continue;
        if (field->kind == TRACE_FIELD_INTEGER) {
            put_integer(json, field->name, field, trace_field_integer(field, sample->raw, 0));
        } else if (field->kind == TRACE_FIELD_POINTER) {
            json_address(json, field->name, trace_field_integer(field, sample->raw, 0));
        } else if (field->kind == TRACE_FIELD_STRING) {
            struct bytes text = trace_field_bytes(field, sample->raw);
            json_string_bytes(json, field->name, text.size ? (const char *)text.data : "",
                              text.size);
        } else {
            put_array(json, field, trace_field_bytes(field, sample->raw));
        }
    }
}
