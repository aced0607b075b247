/* A function that can fail returns `struct error *`: NULL for success, else an object that the
 * caller owns. A message names the cause and, after a semicolon, the remedy. */
#pragma once

#include "base/common.h"

enum error_kind {
    ERROR_FAILED,  /* exit status 1 */
    ERROR_USAGE,   /* exit status 2 */
    ERROR_COMMAND, /* the command to be observed could not start or was stopped */
};

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

struct error {
    enum error_kind kind;
    int number; /* errno, or 0 */
    int status; /* the exit status, for ERROR_COMMAND */
    char *message;
};

#define ERROR_MAKER(format_index)                                                                  \
    __attribute__((returns_nonnull, cold)) MUST_CHECK PRINTF_LIKE(format_index, format_index + 1)

ERROR_MAKER(1) struct error *error_create(const char *format, ...);
ERROR_MAKER(1) struct error *error_usage(const char *format, ...);
/* "MESSAGE: strerror(number)". */
ERROR_MAKER(2) struct error *error_system(int number, const char *format, ...);
/* "CONTEXT: message". Returns `error`. */
ERROR_MAKER(2) struct error *error_wrap(struct error *error, const char *format, ...);
/* "message; REMEDY". Returns `error`. */
ERROR_MAKER(2) struct error *error_advise(struct error *error, const char *format, ...);

/* Accepts NULL. */
void error_destroy(struct error *error);
DEFINE_DESTROYP(error)

/* Whether `error` is one; destroys it. For callers that have a fallback. */
bool error_discard(struct error *error);
/* The first of two outcomes that is an error; destroys the other. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (UNLIKELY(try_error_))                                                                  \
            return try_error_;                                                                     \
    } while (0)
