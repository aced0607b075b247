#include "image/demangle/signature.h"

#include <string.h>

#include "base/parse.h"

#define OPERATOR "operator"

/* From a parenthesis to just after its partner; NULL if it has none. */
static const char *skip_parentheses(const char *at)
{
    for (size_t depth = 0; *at; at++) {
        depth += *at == '(';
        if (*at == ')' && !--depth)
            return at + 1;
    }
    return NULL;
}

static const char *skip_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " restrict", " &&", " &"};
    for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
        at = after_prefix(at, qualifiers[i]) ?: at;
    return at;
}

/* The signs after the word `operator`, which are no brackets. */
static const char *skip_signs(const char *at)
{
    if (*at != '<')
        return after_prefix(at, "()") ?: at + strspn(at, ">=!+-*/%&|^~,");
    at = after_prefix(at, "<=>") ?: at + strspn(at, "<=");
    return at + (after_prefix(at, " <") != NULL);
}

/* Whether `<` starts a template's arguments, and does not compare or shift within them. */
static bool opens_arguments(const char *at)
{
    return at[-1] != ')' && at[-1] != '<' && at[1] != '<' && at[1] != '=';
}

struct walk {
    const char *text, *at;
    const char *name; /* where the latest word at the top began */
    size_t depth;     /* in any brackets but parentheses */
    bool in_operator; /* whose name may hold blanks, as `operator new` does */
    size_t wrappers;  /* the return type's open parentheses, as in `void (*f<int>(int))(char)` */
};

static bool pass_operator(struct walk *walk)
{
    const char *rest = after_prefix(walk->at, OPERATOR);
    if (!rest || is_word_character(*rest) ||
        (walk->at > walk->text && is_word_character(walk->at[-1])))
        return false;
    walk->at = skip_signs(rest);
    walk->in_operator |= !walk->depth && walk->at == rest;
    if (*walk->at == '<') {
        walk->depth++;
        walk->at++;
    }
    return true;
}

/* False at a sign that C++ has in no name. */
static bool pass_character(struct walk *walk)
{
    const char *at = walk->at++;
    if (*at == '{' || *at == '[' || (*at == '<' && at > walk->text && opens_arguments(at)))
        walk->depth++;
    else if (walk->depth)
        walk->depth -= *at == '}' || *at == ']' || (*at == '>' && at[-1] != '-');
    else if (*at == ' ' && !walk->in_operator)
        walk->name = walk->at;
    else
        return !strchr(".;/<>", *at);
    return true;
}

/* The function's own parameters: the first that are at the top and that no scope follows. */
static const char *find_parameters(struct walk *walk)
{
    while (*walk->at) {
        const char *at = walk->at;
        if (*at != '(') {
            if (!pass_operator(walk) && !pass_character(walk))
                return NULL;
        } else if (!walk->depth && at == walk->name && (at[1] == '*' || at[1] == '&')) {
            walk->name = walk->at = at + 1 + strspn(at + 1, "*&");
            walk->wrappers++;
        } else if (!(walk->at = skip_parentheses(at))) {
            return NULL;
        } else if (!walk->depth && at > walk->name && at[-1] != ' ' && at[-1] != ':') {
            walk->at = skip_qualifiers(walk->at);
            if (*walk->at == ':')
                walk->in_operator = false;
            else if (*walk->at != '(')
                return at;
        }
    }
    return NULL;
}

bool signature_split(const char *text, struct signature *signature)
{
    struct walk walk = {.text = text, .at = text, .name = text};
    const char *parameters = strchr(text, '(') ? find_parameters(&walk) : NULL;
    /* Only a template has its return type. Other words in front are such as `virtual thunk to`. */
    if (!parameters || (walk.name != text && parameters[-1] != '>'))
        return false;
    *signature = (struct signature){(size_t)(walk.name - text), (size_t)(parameters - text),
                                    (size_t)(walk.at - text)};
    return !*walk.at || *walk.at == (walk.wrappers ? ')' : '@') ||
           after_prefix(walk.at, " [clone ");
}
