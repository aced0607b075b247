#include "tracepoint/format_text.h"

#include <ctype.h>

#include "base/parse.h"

#define MOST_FIELDS 1024
#define LARGEST_EVENT (1 << 20)
#define MOST_PROBE_FIELDS 130
#define LONGEST_PROBE_FORMAT 16384
#define LONG_SIZED 0xff

static const struct {
    const char *name;
    struct c_integer_type type;
} type_words[] = {
    {"char", {1, true}},
    {"short", {2, true}},
    {"bool", {1, false}},
    {"_Bool", {1, false}},
    {"u8", {1, false}},
    {"u16", {2, false}},
    {"u32", {4, false}},
    {"u64", {8, false}},
    {"s8", {1, true}},
    {"s16", {2, true}},
    {"s32", {4, true}},
    {"s64", {8, true}},
    {"uint8_t", {1, false}},
    {"uint16_t", {2, false}},
    {"uint32_t", {4, false}},
    {"uint64_t", {8, false}},
    {"int8_t", {1, true}},
    {"int16_t", {2, true}},
    {"int32_t", {4, true}},
    {"int64_t", {8, true}},
    {"be16", {2, false}},
    {"be32", {4, false}},
    {"pid_t", {4, true}},
    {"gfp_t", {4, false}},
    {"dev_t", {4, false}},
    {"uint", {4, false}},
    {"loff_t", {8, true}},
    {"dma_addr_t", {8, false}},
    {"phys_addr_t", {8, false}},
    {"size_t", {LONG_SIZED, false}},
    {"ssize_t", {LONG_SIZED, true}},
};

static bool word_is(const char *word, size_t length, const char *wanted)
{
    return !strncmp(word, wanted, length) && !wanted[length];
}

struct c_integer_type c_integer_type(const char *text, size_t length, unsigned long_size)
{
    struct c_integer_type type = {0, true};
    unsigned longs = 0;
    bool is_unsigned = false, is_int = false;
    for (size_t at = 0; at < length; at++) {
        const char *word = text + at;
        while (at < length && is_word_character(text[at]))
            at++;
        while (word < text + at && *word == '_' && word[1] != 'B')
            word++;
        size_t size = (size_t)(text + at - word);
        longs += word_is(word, size, "long");
        is_unsigned |= word_is(word, size, "unsigned");
        is_int |= word_is(word, size, "int") || word_is(word, size, "signed");
        for (size_t i = 0; size && i < ARRAY_SIZE(type_words); i++) {
            if (word_is(word, size, type_words[i].name))
                type = type_words[i].type;
        }
    }
    if (longs == 1 || type.size == LONG_SIZED)
        type.size = (uint8_t)long_size;
    else if (longs)
        type.size = 8;
    else if (!type.size && (is_int || is_unsigned))
        type.size = 4;
    type.is_signed &= !is_unsigned;
    return type;
}

static bool is_integer_size(uint64_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

static uint64_t number_after(const char *text, const char *label, uint64_t fallback)
{
    const char *found = strstr(text, label);
    return found ? strtoull(found + strlen(label), NULL, 10) : fallback;
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
        text[--length] = '\0';
}

static bool is_text_type(const char *type)
{
    const char *found = strstr(type, "char");
    return found && !strstr(type, "unsigned") && !strchr(type, '*') &&
           (found == type || found[-1] == ' ') && !is_word_character(found[4]);
}

/* `length` is what stood between the brackets after the name, or NULL. */
static void classify_field(struct trace_field *field, const char *length, unsigned long_size)
{
    if (field->size == 4 && after_prefix(field->type, "__data_loc"))
        field->place = TRACE_FIELD_DATA_LOC;
    else if (field->size == 4 && after_prefix(field->type, "__rel_loc"))
        field->place = TRACE_FIELD_REL_LOC;
    bool pointer = strchr(field->type, '*'), is_inline = field->place == TRACE_FIELD_INLINE;
    if (is_inline && !length && is_integer_size(field->size)) {
        field->kind = pointer ? TRACE_FIELD_POINTER : TRACE_FIELD_INTEGER;
        field->element_size = field->size;
        return;
    }
    field->kind = is_text_type(field->type) ? TRACE_FIELD_STRING : TRACE_FIELD_ARRAY;
    uint64_t count;
    uint64_t size =
        pointer ? long_size : c_integer_type(field->type, strlen(field->type), long_size).size;
    if (is_inline && length && parse_unsigned(length, &count) && count && !(field->size % count))
        size = field->size / count;
    bool fits = is_integer_size(size) && !(is_inline && field->size % size);
    field->element_size = fits && field->kind == TRACE_FIELD_ARRAY ? (uint32_t)size : 1;
}

/* `line` is what follows "field:", and is cut up to give the field's strings. */
static bool parse_field(char *line, const struct trace_origin *origin, struct arena *arena,
                        struct trace_field *field)
{
    char *numbers = strchr(line, ';');
    if (!numbers)
        return false;
    *numbers++ = '\0';
    uint64_t offset = number_after(numbers, "offset:", UINT64_MAX);
    uint64_t size = number_after(numbers, "size:", UINT64_MAX);
    if (offset > LARGEST_EVENT || size > LARGEST_EVENT)
        return false;

    trim_end(line);
    char *length = ends_with(line, "]") ? strchr(line, '[') : NULL;
    if (length) {
        line[strlen(line) - 1] = '\0';
        *length++ = '\0';
        trim_end(line);
    }
    char *name = line + strlen(line);
    while (name > line && is_word_character(name[-1]))
        name--;
    if (!*name)
        return false;
    *field = (struct trace_field){
        .name = arena_string(arena, name),
        .type = line + strspn(line, " "),
        .offset = (uint32_t)offset,
        .size = (uint32_t)size,
        .is_signed = number_after(numbers, "signed:", 0),
        .common = after_prefix(name, "common_"),
        .swap = origin->swap,
    };
    *name = '\0';
    trim_end(line);
    classify_field(field, length, origin->long_size);
    return true;
}

static const char *replace_once(struct arena *arena, const char *text, const char *at,
                                size_t length, const char *with)
{
    return arena_printf(arena, "%.*s%s%s", (int)(at - text), text, with, at + length);
}

/* Turns `bias__s5=%u", REC->bias__s5` into `bias=%d", REC->bias`. */
static const char *print_with_sign(const char *print_format, const char *stored, const char *name,
                                   struct arena *arena)
{
    AUTO_FREE char *label = xasprintf(" %s=%%", stored), *value = xasprintf("REC->%s", stored);
    const char *found = strstr(print_format, label);
    if (!found)
        return print_format;
    size_t length = strlen(label) + strspn(found + strlen(label), "L");
    print_format =
        replace_once(arena, print_format, found, length + !!found[length],
                     arena_printf(arena, " %s=%%%sd", name, length > strlen(label) ? "L" : ""));
    found = strstr(print_format, value);
    while (found && is_word_character(found[strlen(value)]))
        found = strstr(found + 1, value);
    return !found ? print_format
                  : replace_once(arena, print_format, found, strlen(value),
                                 arena_printf(arena, "REC->%s", name));
}

static void restore_sign(struct trace_field *field, struct arena *arena, const char **print_format)
{
    const char *digits = field->name + strlen(field->name);
    while (digits > field->name && isdigit((unsigned char)digits[-1]))
        digits--;
    AUTO_FREE char *name = xstrndup(field->name, (size_t)(digits - field->name));
    uint64_t width;
    if (field->kind != TRACE_FIELD_INTEGER || !ends_with(name, SIGNED_BITS_SUFFIX) ||
        !parse_unsigned(digits, &width) || !width || width > 8 * field->size)
        return;
    name[strlen(name) - strlen(SIGNED_BITS_SUFFIX)] = '\0';
    *print_format = print_with_sign(*print_format, field->name, name, arena);
    field->name = arena_string(arena, name);
    field->is_signed = true;
    field->sign_shift = (uint8_t)(64 - width);
}

struct error *format_text_parse(struct bytes text, const struct trace_origin *origin,
                                struct arena *arena, struct trace_format *format,
                                const char **print_format)
{
    AUTO_VECTOR VECTOR(struct trace_field) fields = {0};
    uint64_t id = UINT64_MAX;
    *print_format = "";
    for (char *rest = arena_substring(arena, (const char *)text.data, text.size); rest;) {
        const char *value = after_prefix(rest, "print fmt:");
        if (value) {
            *print_format = value;
            break;
        }
        char *line = strsep(&rest, "\n");
        line += strspn(line, " \t");
        if ((value = after_prefix(line, "name: "))) {
            format->name = value;
        } else if (after_prefix(line, "ID:")) {
            id = number_after(line, "ID:", UINT64_MAX);
        } else if (after_prefix(line, "field") && strchr(line, ':')) {
            struct trace_field field;
            if (fields.count == MOST_FIELDS)
                return error_create("a tracepoint has more than %d fields", MOST_FIELDS);
            if (!parse_field(strchr(line, ':') + 1, origin, arena, &field))
                return error_create("a tracepoint's format has a malformed field");
            vector_push(&fields, field);
        }
    }
    if (!format->name || id > UINT32_MAX)
        return error_create("a tracepoint's format lacks its name or id");
    size_t restored = 0;
    bool is_probe = false;
    vector_for_each (field, &fields) {
        if (is_probe && restored++ < MOST_PROBE_FIELDS &&
            strlen(*print_format) < LONGEST_PROBE_FORMAT)
            restore_sign(field, arena, print_format);
        is_probe |= after_prefix(field->name, "__probe_") != NULL;
    }
    format->id = (uint32_t)id;
    format->field_count = fields.count;
    if (fields.count)
        format->fields = arena_copy(arena, fields.items, fields.count * sizeof *fields.items);
    return NULL;
}
