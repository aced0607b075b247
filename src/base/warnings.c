#include "base/warnings.h"

/* Hostile input could otherwise make the list as long as it likes. */
#define MOST_PER_CODE 200

static void add(struct warnings *warnings, const char *code, bool damage, char *message)
{
    pthread_mutex_lock(&warnings->lock);
    warnings->damaged |= damage;
    size_t same_code = 0;
    bool repeated = false;
    vector_for_each (warning, &warnings->list) {
        same_code += !strcmp(warning->code, code);
        repeated |= !strcmp(warning->message, message);
    }
    if (!repeated && same_code < MOST_PER_CODE)
        vector_push(&warnings->list, (struct warning){xstrdup(code), TAKE(message)});
    else if (!repeated && same_code == MOST_PER_CODE)
        vector_push(
            &warnings->list,
            (struct warning){xstrdup(code), xasprintf("further '%s' warnings are left out", code)});
    pthread_mutex_unlock(&warnings->lock);
    free(message);
}

void warnings_add(struct warnings *warnings, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(warnings, code, false, xvasprintf(format, arguments));
    va_end(arguments);
}

void warnings_add_damage(struct warnings *warnings, const char *code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add(warnings, code, true, xvasprintf(format, arguments));
    va_end(arguments);
}

static int compare_warnings(const void *left, const void *right)
{
    const struct warning *a = left, *b = right;
    int order = strcmp(a->code, b->code);
    return order ? order : strverscmp(a->message, b->message);
}

void warnings_add_all(struct warnings *warnings, const struct warnings *others)
{
    vector_for_each (warning, &others->list)
        warnings_add(warnings, warning->code, "%s", warning->message);
}

bool warnings_include(struct warnings *warnings, const char *code)
{
    bool found = false;
    pthread_mutex_lock(&warnings->lock);
    vector_for_each (warning, &warnings->list)
        found |= !strcmp(warning->code, code);
    pthread_mutex_unlock(&warnings->lock);
    return found;
}

void warnings_sort(struct warnings *warnings)
{
    pthread_mutex_lock(&warnings->lock);
    vector_sort(&warnings->list, compare_warnings);
    pthread_mutex_unlock(&warnings->lock);
}

void warnings_deinit(struct warnings *warnings)
{
    vector_for_each (warning, &warnings->list) {
        free(warning->code);
        free(warning->message);
    }
    vector_deinit(&warnings->list);
}
