#include "import/protobuf_reader.h"

#define LONGEST_FIELD_START 20

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_64_BITS = 1,
    WIRE_NESTED = 2,
    WIRE_32_BITS = 5,
};

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (!cursor_left(message))
        return false;
    uint64_t tag = cursor_uleb128(message), type = tag & 7;
    *field = (struct protobuf_field){
        .number = tag >> 3, .is_nested = type == WIRE_NESTED, .body = cursor_make(NULL, 0, false)};
    if (!field->number)
        cursor_fail(message);
    else if (type == WIRE_VARINT || type == WIRE_NESTED)
        field->value = cursor_uleb128(message);
    else
        cursor_take(message, type == WIRE_64_BITS ? 8 : type == WIRE_32_BITS ? 4 : UINT64_MAX);
    if (field->is_nested)
        field->body = cursor_split(message, field->value);
    return !message->failed;
}

bool protobuf_numbers(struct cursor message, uint64_t *values, size_t count)
{
    memset(values, 0, count * sizeof *values);
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (!field.is_nested && field.number < count)
            values[field.number] = field.value;
    }
    return !message.failed;
}

bool protobuf_append(const struct protobuf_field *field, number_list *numbers)
{
    struct cursor body = field->body;
    if (!field->is_nested)
        vector_push(numbers, field->value);
    while (cursor_left(&body))
        vector_push(numbers, cursor_uleb128(&body));
    return !body.failed;
}

static void read_more(struct protobuf_stream *stream)
{
    stream->ended = !content_read_on(&stream->content, &stream->buffer, stream->at);
    stream->at = 0;
}

bool protobuf_stream_next(struct protobuf_stream *stream, struct protobuf_field *field,
                          struct bytes *whole)
{
    for (;; read_more(stream)) {
        size_t left = stream->buffer.size - stream->at;
        struct cursor rest =
            cursor_make(left ? stream->buffer.data + stream->at : NULL, left, false);
        whole->data = rest.at;
        if (protobuf_next(&rest, field)) {
            whole->size = (size_t)(rest.at - whole->data);
            stream->at += whole->size;
            stream->offset += whole->size;
            return true;
        }
        if (left > LARGEST_FIELD + LONGEST_FIELD_START) {
            stream->problem = "a field is damaged, or longer than the limit of 4 MB";
            return false;
        }
        if (stream->ended) {
            stream->problem = stream->content.problem ?: left ? "it is damaged or cut off" : NULL;
            return false;
        }
    }
}

void protobuf_stream_deinit(struct protobuf_stream *stream)
{
    content_deinit(&stream->content);
    output_deinit(&stream->buffer);
}
