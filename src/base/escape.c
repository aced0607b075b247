#include "base/escape.h"

size_t utf8_decode(const char *text, size_t size, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code_point = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    uint32_t value = bytes[0] & (0x7fu >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 0;
    *code_point = value;
    return length;
}

size_t utf8_cut(const char *text, size_t size)
{
    while (size && (text[size] & 0xc0) == 0x80)
        size--;
    return size;
}

void utf8_encode(struct output *output, uint32_t code_point)
{
    uint32_t point = code_point > 0x10ffff || code_point >> 11 == 0x1b ? 0xfffd : code_point;
    unsigned more = (unsigned)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    output_char(output, (char)(more ? 0xff80u >> more | point >> 6 * more : point));
    while (more--)
        output_char(output, (char)(0x80 | (point >> 6 * more & 0x3f)));
}

static bool within(uint32_t value, uint32_t low, uint32_t high)
{
    return value >= low && value <= high;
}

static bool is_printable(uint32_t code)
{
    return code >= 0x20 && !within(code, 0x7f, 0x9f) && !within(code, 0x2028, 0x202e) &&
           !within(code, 0x2066, 0x2069) && !within(code, 0xfffe, 0xffff);
}

/* wcwidth would make the layout depend on the locale. These are the large blocks. */
static size_t columns_of(uint32_t code)
{
    if (within(code, 0x300, 0x36f) || within(code, 0x200b, 0x200f) || within(code, 0xfe00, 0xfe0f))
        return 0;
    bool wide = within(code, 0x1100, 0x115f) || within(code, 0x2e80, 0xa4cf) ||
                within(code, 0xac00, 0xd7a3) || within(code, 0xf900, 0xfaff) ||
                within(code, 0xff00, 0xff60) || within(code, 0x1f300, 0x1faff) ||
                within(code, 0x20000, 0x3fffd);
    return wide ? 2 : 1;
}

static size_t plain_prefix(const char *text, size_t size)
{
    size_t length = 0;
    while (length < size && (uint8_t)(text[length] - 0x20) < 0x5f)
        length++;
    return length;
}

/* Writes up to `most` columns, or only counts them when `output` is NULL. */
static size_t put_text(struct output *output, const char *text, size_t size, size_t most)
{
    size_t columns = plain_prefix(text, MIN(size, most));
    if (output)
        output_bytes(output, text, columns);
    for (size_t at = columns; at < size;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size - at, &code);
        bool kept = length && is_printable(code);
        size_t width = kept ? columns_of(code) : 4;
        if (width > most - columns)
            break;
        if (output && kept)
            output_bytes(output, text + at, length);
        else if (output)
            output_printf(output, "\\x%02x", (uint8_t)text[at]);
        at += kept ? length : 1;
        columns += width;
    }
    return columns;
}

void escape_text_bytes(struct output *output, const char *text, size_t size)
{
    put_text(output, text, size, SIZE_MAX);
}

void escape_text(struct output *output, const char *text)
{
    put_text(output, text, strlen(text), SIZE_MAX);
}

size_t escaped_width(const char *text)
{
    return put_text(NULL, text, strlen(text), SIZE_MAX);
}

void escape_text_padded(struct output *output, const char *text, int width)
{
    if (width > 0)
        output_repeat(output, ' ', width - (long)escaped_width(text));
    size_t columns = put_text(output, text, strlen(text), SIZE_MAX);
    output_repeat(output, ' ', -width - (long)columns);
}

void escape_text_fitted(struct output *output, const char *text, size_t width)
{
    output_repeat(output, ' ', (long)(width - put_text(output, text, strlen(text), width)));
}

void escape_json(struct output *output, const char *text, size_t size)
{
    output_char(output, '"');
    size_t start = 0;
    for (size_t at = 0; at < size;) {
        uint32_t code = (uint8_t)text[at];
        size_t length = code < 0x80 ? 1 : utf8_decode(text + at, size - at, &code);
        if (length && is_printable(code) && code != '"' && code != '\\' && code != '<') {
            at += length;
            continue;
        }
        output_bytes(output, text + start, at - start);
        if (code == '"' || code == '\\')
            output_printf(output, "\\%c", (char)code);
        else
            output_printf(output, "\\u%04x", length ? code : 0xfffd);
        start = at += length ? length : 1;
    }
    output_bytes(output, text + start, size - start);
    output_char(output, '"');
}

void escape_xml(struct output *output, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "&<>\"'");
        escape_text_bytes(output, text, length);
        text += length;
        if (*text)
            output_printf(output, "&#%d;", *text++);
    }
}

bool is_csv_separator(const char *separator)
{
    return !strcmp(separator, ",") || !strcmp(separator, ";");
}

void quote_cell(struct output *output, const char *escaped)
{
    bool quoted = strpbrk(escaped, ",;\"") != NULL;
    output_string(output, quoted ? "\"" : "");
    if (*escaped && strchr("=+-@", *escaped))
        output_printf(output, "\\x%02x", *escaped++);
    for (const char *found; (found = strchr(escaped, '"')); escaped = found + 1) {
        output_bytes(output, escaped, (size_t)(found - escaped));
        output_string(output, "\"\"");
    }
    output_string(output, escaped);
    output_string(output, quoted ? "\"" : "");
}

void escape_cell(struct output *output, const char *text)
{
    AUTO_OUTPUT struct output escaped = OUTPUT_MEMORY;
    escape_text(&escaped, text);
    quote_cell(output, output_as_string(&escaped));
}
