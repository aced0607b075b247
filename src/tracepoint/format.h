/* Tracepoint formats: the layout of a sample's raw data, and how it prints. A set has one writer.
 * A format that has been handed out never changes or moves, and any thread may use it. */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "base/vector.h"

enum trace_field_kind {
    TRACE_FIELD_INTEGER, /* 1, 2, 4 or 8 bytes */
    TRACE_FIELD_POINTER, /* an integer that reads best in hexadecimal */
    TRACE_FIELD_STRING,
    TRACE_FIELD_ARRAY, /* of integers; anything else is an array of bytes */
};

enum trace_field_place {
    TRACE_FIELD_INLINE,
    TRACE_FIELD_DATA_LOC, /* the field holds a length and an offset from the start of the data */
    TRACE_FIELD_REL_LOC,  /* the same, from the end of the field */
};

/* A probe's field that is named like bias__s5 is a signed bit field of that width, which the kernel
 * stores without its sign. It is read as the field `bias`, with it. */
#define SIGNED_BITS_SUFFIX "__s"

struct trace_field {
    const char *name, *type;
    enum trace_field_kind kind;
    enum trace_field_place place;
    uint32_t offset, size;
    uint32_t element_size; /* `size`, unless it is an array or a string */
    bool is_signed;
    bool common; /* one of the common_* fields that every tracepoint has */
    bool swap;
    uint8_t sign_shift; /* of a signed bit field: how many of 64 bits it lacks; else 0 */
};

struct trace_format {
    const char *system, *name;
    uint32_t id;
    const struct trace_field *fields;
    size_t field_count;
    struct trace_printer *printer;
};

struct trace_formats;

struct trace_formats *trace_formats_create(void);
void trace_formats_destroy(struct trace_formats *formats);
DEFINE_DESTROYP(trace_formats)

/* Adds the formats in perf's tracing data, which states its own byte order. What precedes a fault
 * is kept. An id that the set already has keeps its first format. */
MUST_CHECK struct error *trace_formats_add_tracing_data(struct trace_formats *formats,
                                                        struct bytes data);
/* Appends tracing data, as perf reads it, for these tracepoints ("system:name") of this machine. */
MUST_CHECK struct error *tracing_data_build(const string_list *tracepoints, struct output *output);

/* Makes the chosen fields read as empty in every sample. No other thread may be using the set. */
void trace_formats_hide_fields(struct trace_formats *formats,
                               bool (*is_chosen)(const struct trace_field *field));

/* These two give NULL for what is not there. */
const struct trace_format *trace_formats_find(const struct trace_formats *formats, uint64_t id);
const struct trace_field *trace_format_field(const struct trace_format *format, const char *name);

/* Whether a glob matches its "system:name". A NULL format matches nothing. */
bool trace_format_matches(const struct trace_format *format, const char *glob);

uint64_t trace_field_signed_bits(const struct trace_field *field, struct bytes raw);

/* An integer field, or one element of an inline array; sign-extended. 0 if `raw` is too short. */
static inline uint64_t trace_field_integer(const struct trace_field *field, struct bytes raw,
                                           size_t element)
{
    size_t offset = field->offset + element * field->element_size;
    if (UNLIKELY(offset + field->element_size > raw.size))
        return 0;
    const uint8_t *at = raw.data + offset;
    if (UNLIKELY(field->sign_shift))
        return trace_field_signed_bits(field, raw);
    switch (field->element_size) {
    case 8:
        return load_u64(at, field->swap);
    case 4:
        return field->is_signed ? (uint64_t)(int32_t)load_u32(at, field->swap)
                                : load_u32(at, field->swap);
    case 2:
        return field->is_signed ? (uint64_t)(int16_t)load_u16(at, field->swap)
                                : load_u16(at, field->swap);
    case 1:
        return field->is_signed ? (uint64_t)(int8_t)*at : *at;
    default:
        return 0;
    }
}

/* Where a field's contents are, following its place. A string ends before its terminator. Empty
 * if they lie outside `raw`. */
struct bytes trace_field_bytes(const struct trace_field *field, struct bytes raw);
/* The same, but a string keeps its terminator and what follows it. */
struct bytes trace_field_extent(const struct trace_field *field, struct bytes raw);

/* Names kernel addresses for %ps and %pS. `find` gives NULL when it has no name. */
struct trace_symbolizer {
    const char *(*find)(void *context, uint64_t address, uint64_t *offset);
    void *context;
};

/* Each of these writes one line of text without its end, with strings through escape_text. */
void trace_field_print(const struct trace_field *field, struct bytes raw, struct output *output);
/* By the print format, or as name=value where that cannot be done. `symbolizer` may be NULL. */
void trace_format_print(const struct trace_format *format, struct bytes raw,
                        const struct trace_symbolizer *symbolizer, struct output *output);
/* Whether trace_format_print follows the print format. Some call functions of the kernel. */
bool trace_format_is_printable(const struct trace_format *format);
