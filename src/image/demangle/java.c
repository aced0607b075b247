/* The JVM's signatures, as agents put them in a jitdump: Ljava/util/List;get(I)Ljava/lang/Object;
 * is java.util.List.get(int). */
#include "base/output.h"
#include "image/demangle/demangle.h"

/* Each of these returns what follows the type, or NULL if there is none. */
static const char *put_class(struct output *text, const char *at)
{
    for (at++; *at && *at != ';'; at++)
        output_char(text, (char)(*at == '/' ? '.' : *at));
    return *at ? at + 1 : NULL;
}

static const char *put_primitive(struct output *text, const char *at)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const names[] = {"byte", "char", "double", "float",
                                        "int",  "long", "short",  "boolean"};
    const char *letter = *at ? strchr(letters, *at) : NULL;
    if (!letter)
        return NULL;
    output_string(text, names[letter - letters]);
    return at + 1;
}

static const char *put_type(struct output *text, const char *at)
{
    size_t dimensions = strspn(at, "[");
    at += dimensions;
    at = *at == 'L' ? put_class(text, at) : put_primitive(text, at);
    while (dimensions--)
        output_string(text, "[]");
    return at;
}

char *demangle_java(const char *name)
{
    const char *method = name[0] == 'L' ? strchr(name, ';') : NULL;
    const char *at = method ? strchr(method, '(') : NULL;
    if (!at)
        return NULL;
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    put_class(&text, name);
    output_char(&text, '.');
    output_bytes(&text, method + 1, (size_t)(at - method));
    for (const char *first = ++at; at && *at != ')'; at = put_type(&text, at))
        output_string(&text, at == first ? "" : ", ");
    output_char(&text, ')');
    return at ? output_take_string(&text) : NULL;
}
