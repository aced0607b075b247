#include "pipeline/stacks/name_pattern.h"

#include <string.h>

#define SYNTAX (REG_EXTENDED | REG_NOSUB)

/* As an expression it would be a set of letters, which nearly every name matches. */
static bool is_bracketed(const char *text)
{
    const char *end = strchr(text, ']');
    return *text == '[' && end && !end[1];
}

struct error *name_pattern_check(const char *text)
{
    if (!*text)
        return error_usage("the pattern is empty; give a part of a function's name");
    if (is_bracketed(text))
        return NULL;
    regex_t expression;
    int fault = regcomp(&expression, text, SYNTAX);
    if (!fault) {
        regfree(&expression);
        return NULL;
    }
    char cause[128];
    regerror(fault, &expression, cause, sizeof cause);
    return error_usage(
        "'%s' is not a regular expression (%s); put \\ before each of ()[]{}*+? that "
        "is part of a name",
        text, cause);
}

void name_pattern_init(struct name_pattern *pattern, const char *text)
{
    pattern->text = text;
    pattern->is_expression = !is_bracketed(text) && !regcomp(&pattern->expression, text, SYNTAX);
}

void name_pattern_deinit(struct name_pattern *pattern)
{
    if (pattern->is_expression)
        regfree(&pattern->expression);
    pattern->is_expression = false;
}

bool name_pattern_matches(const struct name_pattern *pattern, const char *name)
{
    return !strcmp(pattern->text, name) ||
           (pattern->is_expression && !regexec(&pattern->expression, name, 0, NULL, 0));
}
