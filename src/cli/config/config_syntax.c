#include "cli/config/config_syntax.h"

#include <ctype.h>

#include "base/escape.h"
#include "base/parse.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
#define LONGEST_NAME 200

struct reader {
    struct config_text *file;
    const char *at, *end; /* *end is 0 */
    unsigned line;
    const char *section; /* NULL before the first, and "" under a heading that is not valid */
};

/* Word processors and web pages put in the typographic ones. */
static const struct quote {
    const char *open, *close;
    bool anywhere; /* and not only around a whole value */
} quotes[] = {
    {"\"", "\"", true},
    {"'", "'", false},
    {"\u201c", "\u201d", false},
    {"\u2018", "\u2019", false},
};

/* Pairs of the letter after a backslash and what it stands for. */
static const char escapes[][2] = {{'n', '\n'}, {'t', '\t'}, {'b', '\b'}, {'"', '"'}, {'\\', '\\'}};

static void decode_utf16(struct output *output, const uint8_t *data, size_t size, bool big_endian)
{
    uint32_t lead = 0;
    for (size_t i = 0; i + 1 < size; i += 2) {
        uint32_t unit = (uint32_t)data[i + !big_endian] << 8 | data[i + big_endian];
        bool leads = (unit & 0xfc00) == 0xd800;
        if (!leads)
            utf8_encode(output, lead ? 0x10000 + ((lead & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
        lead = leads ? unit : 0;
    }
}

static void decode(struct config_text *file, const char *data, size_t size)
{
    AUTO_OUTPUT struct output decoded = OUTPUT_MEMORY;
    if (size >= 2 && (!memcmp(data, "\xff\xfe", 2) || !memcmp(data, "\xfe\xff", 2)))
        decode_utf16(&decoded, (const uint8_t *)data, size, data[0] == '\xfe');
    else
        output_bytes(&decoded, data, size);
    const char *text = output_as_string(&decoded), *rest = text;
    for (const char *next; (next = after_prefix(rest, "\ufeff"));)
        rest = next;
    file->size = decoded.size - (size_t)(rest - text);
    file->text = arena_copy(&file->arena, rest, file->size + 1);
}

static bool take(struct reader *reader, const char *word)
{
    const char *rest = after_prefix(reader->at, word);
    if (rest)
        reader->at = rest;
    return rest != NULL;
}

static bool take_blank(struct reader *reader)
{
    return take(reader, " ") || take(reader, "\t") || take(reader, "\u00a0");
}

static void skip_blanks(struct reader *reader)
{
    while (take_blank(reader)) {
    }
}

static bool take_line_break(struct reader *reader)
{
    bool found = take(reader, "\r\n") || take(reader, "\n") || take(reader, "\r");
    reader->line += found;
    return found;
}

static bool at_line_end(const struct reader *reader)
{
    return reader->at == reader->end || *reader->at == '\n' || *reader->at == '\r';
}

static bool at_comment_or_end(const struct reader *reader)
{
    return at_line_end(reader) || *reader->at == '#' || *reader->at == ';';
}

/* In lower case; "" if there is none. */
static const char *take_name(struct reader *reader)
{
    size_t length = strspn(reader->at, NAME_CHARACTERS);
    length = MIN(length, LONGEST_NAME);
    char *name = arena_substring(&reader->file->arena, reader->at, length);
    for (char *each = name; *each; each++)
        *each = (char)tolower((uint8_t)*each);
    reader->at += length;
    skip_blanks(reader);
    return name;
}

/* This and the functions below return the problem, or NULL. */
static const char *read_heading(struct reader *reader)
{
    reader->section = "";
    skip_blanks(reader);
    const char *section = take_name(reader);
    bool valid = *section;
    if (take(reader, "\"")) {
        section = arena_printf(&reader->file->arena, "%s.%s", section, take_name(reader));
        valid &= take(reader, "\"");
        skip_blanks(reader);
    }
    if (!valid || !take(reader, "]"))
        return "a heading has the form [section], so the keys under this one are ignored";
    reader->section = section;
    return NULL;
}

static const char *read_escape(struct reader *reader, struct output *value)
{
    if (take_line_break(reader))
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
        if (*reader->at == escapes[i][0]) {
            output_char(value, escapes[i][1]);
            reader->at++;
            return NULL;
        }
    }
    return "a backslash stands before one of n, t, b, \" and \\, or at the end of a line";
}

static const struct quote *take_opening_quote(struct reader *reader, bool at_start)
{
    for (size_t i = 0; i < ARRAY_SIZE(quotes); i++) {
        if ((at_start || quotes[i].anywhere) && take(reader, quotes[i].open))
            return &quotes[i];
    }
    return NULL;
}

static const char *read_value(struct reader *reader, struct config_line *line)
{
    AUTO_OUTPUT struct output value = OUTPUT_MEMORY;
    const struct quote *open = NULL;
    size_t kept = 0; /* leaves out the blanks at the end */
    while (!(open ? at_line_end(reader) : at_comment_or_end(reader))) {
        if (open && take(reader, open->close)) {
            open = NULL;
        } else if (!open && (open = take_opening_quote(reader, !value.size))) {
        } else if (!open && take_blank(reader)) {
            output_repeat(&value, ' ', value.size != 0);
            continue;
        } else if (take(reader, "\\")) {
            const char *problem = read_escape(reader, &value);
            if (problem)
                return problem;
        } else if (*reader->at) {
            output_char(&value, *reader->at++);
        } else {
            return "the value holds a zero byte";
        }
        kept = value.size;
        line->end = (size_t)(reader->at - reader->file->text);
    }
    line->value = arena_substring(&reader->file->arena, output_as_string(&value), kept);
    return open ? "a quotation mark is not closed" : NULL;
}

static const char *read_assignment(struct reader *reader, struct config_line *line)
{
    line->start = (size_t)(reader->at - reader->file->text);
    const char *name = take_name(reader);
    bool has_value = take(reader, "=");
    if (!*name || (!has_value && !at_comment_or_end(reader)))
        return "expected [section] or name = value";
    line->end = (size_t)(reader->at - reader->file->text);
    line->value = "true";
    const char *problem = has_value ? read_value(reader, line) : NULL;
    if (problem)
        return problem;

    /* Whole keys are what `stint config` prints, so people paste them. */
    line->in_section = !strchr(name, '.');
    if (line->in_section && !reader->section)
        return "a name needs a [section] above it";
    if (line->in_section && !*reader->section)
        return NULL;
    const char *key = line->in_section
                          ? arena_printf(&reader->file->arena, "%s.%s", reader->section, name)
                          : name;
    if (!config_key_is_valid(key))
        return "a key has the form section.name";
    line->key = key;
    return NULL;
}

void config_text_parse(struct config_text *file, const char *data, size_t size)
{
    decode(file, data, size);
    struct reader reader = {file, file->text, file->text + file->size, .line = 1};
    do {
        struct config_line line = {.number = reader.line};
        skip_blanks(&reader);
        if (take(&reader, "["))
            line.problem = read_heading(&reader);
        skip_blanks(&reader);
        if (!line.problem && !at_comment_or_end(&reader))
            line.problem = read_assignment(&reader, &line);
        if (line.key || line.problem)
            vector_push(&file->lines, line);
        while (!at_line_end(&reader))
            reader.at++;
    } while (take_line_break(&reader));
}

void config_text_deinit(struct config_text *file)
{
    vector_deinit(&file->lines);
    arena_deinit(&file->arena);
}

static void write_assignment(struct output *output, const char *name, const char *value)
{
    bool quoted = !*value;
    for (const char *each = value; *each; each++)
        quoted |= !isgraph((uint8_t)*each) || strchr("#;'", *each);
    output_printf(output, "%s = %s", name, quoted ? "\"" : "");
    for (; *value; value++) {
        size_t i = 0;
        while (i < ARRAY_SIZE(escapes) && escapes[i][1] != *value)
            i++;
        if (i < ARRAY_SIZE(escapes))
            output_printf(output, "\\%c", escapes[i][0]);
        else
            output_char(output, *value);
    }
    output_string(output, quoted ? "\"" : "");
}

/* The last line that names `key`, or else the last one in its section, or NULL. */
static const struct config_line *place_for(const struct config_text *file, const char *key)
{
    const struct config_line *same = NULL, *neighbour = NULL;
    size_t section_length = (size_t)(strrchr(key, '.') - key) + 1;
    vector_for_each (line, &file->lines) {
        if (!line->key)
            continue;
        if (config_key_equals(line->key, key))
            same = line;
        if (line->in_section && !strncasecmp(line->key, key, section_length) &&
            !strchr(line->key + section_length, '.'))
            neighbour = line;
    }
    return same ? same : neighbour;
}

static void remove_key(const struct config_text *file, const char *key, struct output *output)
{
    size_t copied = 0;
    vector_for_each (line, &file->lines) {
        if (!line->key || !config_key_equals(line->key, key))
            continue;
        size_t start = line->start;
        while (start > copied && isblank((uint8_t)file->text[start - 1]))
            start--;
        struct reader rest = {.at = file->text + line->end};
        if (!start || strchr("\r\n", file->text[start - 1]))
            take_line_break(&rest);
        output_bytes(output, file->text + copied, start - copied);
        copied = (size_t)(rest.at - file->text);
    }
    output_bytes(output, file->text + copied, file->size - copied);
}

void config_text_edit(const struct config_text *file, const char *key, const char *value,
                      struct output *output)
{
    if (!value) {
        remove_key(file, key, output);
        return;
    }
    const char *line_break = strstr(file->text, "\r\n") ? "\r\n" : "\n";
    const char *name = strrchr(key, '.') + 1;
    const struct config_line *place = place_for(file, key);
    size_t resume = file->size;
    if (!place) {
        output_bytes(output, file->text, file->size);
        /* An empty line also ends a value that a last backslash would continue. */
        bool ended = !file->size || file->text[file->size - 1] == '\n';
        output_printf(output, "%s%s[%.*s]%s\t", ended ? "" : line_break,
                      file->size ? line_break : "", (int)(name - key - 1), key, line_break);
    } else if (config_key_equals(place->key, key)) {
        output_bytes(output, file->text, place->start);
        name = place->in_section ? name : key;
        resume = place->end;
    } else {
        struct reader rest = {.at = file->text + place->end, .end = file->text + file->size};
        while (!at_line_end(&rest))
            rest.at++;
        resume = (size_t)(rest.at - file->text);
        output_bytes(output, file->text, resume);
        output_printf(output, "%s\t", line_break);
    }
    write_assignment(output, name, value);
    output_bytes(output, file->text + resume, file->size - resume);
    if (resume == file->size)
        output_string(output, line_break);
}

bool config_key_is_valid(const char *key)
{
    size_t length = strlen(key);
    return length <= LONGEST_NAME && strspn(key, NAME_CHARACTERS) == length && strchr(key, '.') &&
           key[0] != '.' && key[length - 1] != '.';
}

static int fold(char character)
{
    return character == '_' ? '-' : tolower((uint8_t)character);
}

int config_key_compare(const char *a, const char *b)
{
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return fold(*a) - fold(*b);
}
