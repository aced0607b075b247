/* Writes the two wire types of Protocol Buffers that pprof uses. */
#pragma once

#include "base/output.h"

/* 0 is the default, and is left out. */
static inline void protobuf_number(struct output *output, unsigned field, uint64_t value)
{
    if (!value)
        return;
    output_varint(output, field << 3);
    output_varint(output, value);
}

static inline void protobuf_bytes(struct output *output, unsigned field, const void *data,
                                  size_t size)
{
    output_varint(output, field << 3 | 2);
    output_varint(output, size);
    output_bytes(output, data, size);
}

/* Moves a message, or packed numbers, out of a memory output. */
static inline void protobuf_nest(struct output *output, unsigned field, struct output *inner)
{
    protobuf_bytes(output, field, inner->data, inner->size);
    inner->size = 0;
}
