/* Reads the fields of a Protocol Buffers message, from memory or from an input of any length. */
#pragma once

#include "base/cursor.h"
#include "import/content.h"

#define LARGEST_FIELD ((size_t)4 << 20)

struct protobuf_field {
    uint64_t number;
    bool is_nested; /* a message, a string or packed numbers */
    uint64_t value; /* or the size of `body` */
    struct cursor body;
};

/* False at the end, and where the message is malformed, which makes the cursor fail. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);
/* Puts each plain field whose number is below `count` in its place. False if it is malformed. */
bool protobuf_numbers(struct cursor message, uint64_t *values, size_t count);

typedef VECTOR(uint64_t) number_list;

/* Adds the numbers of a repeated field, packed or not. False if it is malformed. */
bool protobuf_append(const struct protobuf_field *field, number_list *numbers);

struct protobuf_stream {
    struct content content;
    const char *problem; /* why it ended early; else NULL */
    uint64_t offset;     /* of the next field */
    struct output buffer;
    size_t at;
    bool ended;
};

/* The field and `whole`, its encoding, are valid until the next call. */
bool protobuf_stream_next(struct protobuf_stream *stream, struct protobuf_field *field,
                          struct bytes *whole);
void protobuf_stream_deinit(struct protobuf_stream *stream);
