#include "probe/definition.h"

#include <ctype.h>

#include "base/parse.h"

#define BLANKS " \t\n\v\f\r"

void probe_definition_deinit(struct probe_definition *definition)
{
    free(definition->group);
    free(definition->event);
    free(definition->point);
    free(definition->function);
    free(definition->file);
    free(definition->provider);
    string_list_deinit(&definition->arguments);
}

/* Cuts a last `mark` and the number after it off `text`. */
static bool cut_number(char *text, char mark, uint64_t *number)
{
    char *at = strrchr(text, mark);
    if (!at || !parse_unsigned(at + 1, number))
        return false;
    *at = '\0';
    return true;
}

/* A compiler's copy of a function, such as parse.isra.0, has dots too, but ends in a number. */
static bool is_file_name(const char *text)
{
    const char *dot = strrchr(text, '.');
    return dot && isalpha((unsigned char)dot[1]);
}

static void parse_marker(const char *text, struct probe_definition *definition)
{
    definition->is_marker = true;
    const char *colon = strchr(text, ':'), *provider = after_prefix(text, "sdt_");
    provider = provider ? provider : text;
    if (colon)
        definition->provider = xstrndup(provider, (size_t)(colon - provider));
    definition->function = xstrdup(colon ? colon + 1 : text);
}

/* perf wants the colons of a C++ name escaped or quoted. Both are accepted, and not needed. */
static char *unescaped(const char *text)
{
    char *copy = xstrdup(text), *to = copy;
    for (; *text; text++) {
        if (*text != '\\' && *text != '"')
            *to++ = *text;
    }
    *to = '\0';
    return copy;
}

static struct error *parse_place(char *text, struct probe_definition *definition)
{
    char *suffix = strstr(text, "%return");
    definition->is_return = suffix;
    if (suffix)
        memmove(suffix, suffix + strlen("%return"), strlen(suffix) - strlen("%return") + 1);
    uint64_t line = 0;
    bool has_offset = cut_number(text, '+', &definition->offset);
    definition->has_line = cut_number(text, ':', &line);
    /* As in puts@@GLIBC_2.2.5, which is how a symbol's usual version prints. */
    char *version = strstr(text, "@@");
    if (version)
        *version = '\0';
    char *file = strchr(text, '@');
    if (file) {
        *file++ = '\0';
        definition->file = xstrdup(file);
        definition->has_line = definition->has_line || cut_number(text, ':', &line);
        has_offset = has_offset || cut_number(text, '+', &definition->offset);
    }
    definition->line = (uint32_t)MIN(line, INT32_MAX / 2);
    if (has_offset + definition->has_line + definition->is_return > 1)
        return error_usage("'%s' has more than one of +OFFSET, :LINE and %%return; choose one",
                           definition->point);
    if (!*text || (file && !*file) || *probe_name_end(text, ":"))
        return error_usage("'%s' is not a probe point; write FUNCTION, FUNCTION+OFFSET, "
                           "FUNCTION:LINE, FUNCTION%%return or FILE:LINE",
                           definition->point);
    if (definition->has_line && !file && is_file_name(text))
        definition->file = xstrdup(text);
    else if (!has_offset && !file && !definition->has_line && after_prefix(text, "0x") &&
             parse_unsigned(text, &definition->offset))
        definition->is_address = true;
    else
        definition->function = xstrdup(text);
    return NULL;
}

struct error *probe_point_parse(const char *text, struct probe_definition *definition)
{
    definition->point = xstrdup(text);
    if (*probe_name_end(text, ";"))
        return error_usage("stint has no ;PATTERN; find the line with --line and give its number");
    AUTO_FREE char *point = unescaped(text);
    const char *colon = probe_name_end(point, ":");
    bool marker = after_prefix(point, "sdt_") && *colon && !isdigit((unsigned char)colon[1]);
    if (!marker && point[0] != '%')
        return parse_place(point, definition);
    parse_marker(point + !marker, definition);
    return NULL;
}

static struct error *take_name(const char *text, size_t length, char **name)
{
    *name = xstrndup(text, length);
    AUTO_FREE char *valid = probe_identifier(*name, LONGEST_EVENT_NAME);
    if (!strcmp(valid, *name))
        return NULL;
    return error_usage("'%s' cannot name an event or a group; use up to %d letters, digits and "
                       "underscores, such as '%s'",
                       *name, LONGEST_EVENT_NAME, valid);
}

struct error *probe_definition_parse(const char *text, struct probe_definition *definition)
{
    text += strspn(text, BLANKS);
    size_t length = (size_t)(probe_name_end(text, BLANKS) - text);
    string_list_split(&definition->arguments, text + length, BLANKS);
    AUTO_FREE char *word = xstrndup(text, length);
    const char *point = word, *equals = probe_name_end(word, "=");
    if (*equals) {
        const char *colon = memchr(word, ':', (size_t)(equals - word));
        if (colon)
            TRY(take_name(word, (size_t)(colon - word), &definition->group));
        const char *event = colon ? colon + 1 : word;
        TRY(take_name(event, (size_t)(equals - event), &definition->event));
        point = equals + 1;
    }
    return probe_point_parse(point, definition);
}
