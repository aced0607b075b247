#include "probe/code/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/parse.h"

#define DIGEST_DIGITS 8
#define MOST_COLONS 32

/* The longest first. */
static const char *const operator_signs[] = {
    "<<=", ">>=", "<=>", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&",
    "||",  "++",  "--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "+",
    "-",   "*",   "/",   "%",   "&",  "|",  "^",  "~",  "!",  "=",  "<",  ">",  ",",
};

/* What may follow the first word in the type of a conversion operator. */
static const char *const type_words[] = {"const", "volatile", "int",    "long",
                                         "short", "char",     "double", "__int128"};

static const char *word_end(const char *at)
{
    while (is_word_character(*at))
        at++;
    return at;
}

static bool starts_with_type_word(const char *at)
{
    for (size_t i = 0; i < ARRAY_SIZE(type_words); i++) {
        if (after_prefix(at, type_words[i]) == word_end(at))
            return true;
    }
    return false;
}

/* `at` follows the word "operator". */
static const char *operator_end(const char *at)
{
    for (size_t i = 0; i < ARRAY_SIZE(operator_signs); i++) {
        const char *rest = after_prefix(at, operator_signs[i]);
        if (rest)
            return rest + !!after_prefix(rest, " <"); /* operator<< <int> */
    }
    if (*at != ' ')
        return at;
    do {
        at = word_end(at + 1);
        at += strspn(at, "*&");
    } while (*at == ' ' && starts_with_type_word(at + 1));
    return at;
}

/* Past one character, or a few that belong together. */
static const char *token_end(const char *at)
{
    if (after_prefix(at, "::") || after_prefix(at, "->") || (*at == '\\' && at[1]))
        return at + 2;
    if (*at == '"' && strchr(at + 1, '"'))
        return strchr(at + 1, '"') + 1;
    if (after_prefix(at, "operator") == word_end(at))
        return operator_end(word_end(at));
    return is_word_character(*at) ? word_end(at) : at + 1;
}

const char *probe_name_end(const char *text, const char *stops)
{
    for (size_t depth = 0; *text; text = token_end(text)) {
        if (!depth && strchr(stops, *text) && token_end(text) == text + 1)
            break;
        if (strchr("(<[{", *text))
            depth++;
        else if (depth && strchr(")>]}", *text))
            depth--;
    }
    return text;
}

/* Whether the text has something like "/file:". */
static bool holds_end_of_path(const char *text)
{
    bool in_file_name = false;
    for (const char *at = text; *(at = probe_name_end(at, "/:, ")) && *at != ','; at++) {
        if (*at == ':' && in_file_name)
            return true;
        in_file_name = *at == '/';
    }
    return false;
}

/* A point's own colon comes before a line's number, or a marker's name. */
static bool looks_like_point(const char *text)
{
    const char *end = probe_name_end(text, ": ,}");
    if (*end == ':' && !isdigit((unsigned char)end[1]) && *text != '%' &&
        !after_prefix(text, "sdt_"))
        return false;
    return !holds_end_of_path(text);
}

static bool is_file(const char *text, const char *end)
{
    AUTO_FREE char *path = xstrndup(text, (size_t)(end - text));
    struct stat status;
    return !stat(path, &status) && S_ISREG(status.st_mode);
}

const char *probe_path_end(const char *text)
{
    bool has_path = *probe_name_end(text, ": ") == ':' || holds_end_of_path(text) || *text == '/';
    const char *likely = NULL, *colon = strchr(text, ':');
    for (int tried = 0; colon && tried < MOST_COLONS; colon = strchr(colon + 1, ':'), tried++) {
        if (colon[1] == ':')
            colon++;
        else if (is_file(text, colon))
            return colon;
        else if (has_path && !likely && looks_like_point(colon + 1))
            likely = colon;
    }
    return likely;
}

bool probe_name_is_glob(const char *pattern)
{
    for (const char *at = pattern; *at; at = token_end(at)) {
        if (after_prefix(at, ".(*"))
            at += 2;
        else if (strchr("*?[", *at) && !after_prefix(at, "[abi:") && !after_prefix(at, "[]"))
            return true;
    }
    return false;
}

bool probe_name_matches(const char *pattern, const char *name)
{
    const char *rest = after_prefix(name, pattern);
    bool cuts_operator = strstr(pattern, "operator") && rest && *rest == '<' && rest > name &&
                         rest[-1] == '<'; /* operator< is not operator<< <int> */
    rest = rest && after_prefix(rest, " <") ? rest + 1 : rest;
    if (rest && !cuts_operator &&
        (!*rest || (*rest == '<' && ends_with(rest, ">")) || after_prefix(rest, "[abi:")))
        return true;
    return strpbrk(pattern, "*?[") && probe_name_is_glob(pattern) && !fnmatch(pattern, name, 0);
}

char *probe_identifier(const char *text, size_t longest)
{
    char *name = xmalloc(longest + 2);
    size_t length = 0;
    if (!*text || isdigit((unsigned char)*text))
        name[length++] = '_';
    for (const char *at = text; *at && length <= longest; at++) {
        if (is_word_character(*at))
            name[length++] = *at;
        else if (!length || name[length - 1] != '_')
            name[length++] = '_';
    }
    name[length] = '\0';
    if (length > longest)
        snprintf(name + longest - DIGEST_DIGITS - 1, DIGEST_DIGITS + 2, "_%08" PRIx32,
                 (uint32_t)hash_bytes(text, strlen(text)));
    return name;
}
