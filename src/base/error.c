#include "base/error.h"

#include <string.h>

#include "base/memory.h"

#define FORMATTED(format)                                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        char *formatted = xvasprintf(format, arguments);                                           \
        va_end(arguments);                                                                         \
        formatted;                                                                                 \
    })

static struct error *make(enum error_kind kind, int number, char *message)
{
    struct error *error = NEW(struct error);
    *error = (struct error){.kind = kind, .number = number, .message = message};
    return error;
}

static struct error *reword(struct error *error, char *message)
{
    free(error->message);
    error->message = message;
    return error;
}

struct error *error_create(const char *format, ...)
{
    return make(ERROR_FAILED, 0, FORMATTED(format));
}

struct error *error_usage(const char *format, ...)
{
    return make(ERROR_USAGE, 0, FORMATTED(format));
}

struct error *error_system(int number, const char *format, ...)
{
    AUTO_FREE char *context = FORMATTED(format);
    char buffer[128];
    const char *cause = strerror_r(number, buffer, sizeof buffer);
    return make(ERROR_FAILED, number, xasprintf("%s: %s", context, cause));
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    AUTO_FREE char *context = FORMATTED(format);
    return reword(error, xasprintf("%s: %s", context, error->message));
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    AUTO_FREE char *remedy = FORMATTED(format);
    return reword(error, xasprintf("%s; %s", error->message, remedy));
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

bool error_discard(struct error *error)
{
    bool failed = error != NULL;
    error_destroy(error);
    return failed;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_destroy(second);
    return first;
}
