/* The known words nearest to a mistyped one. */
#pragma once

#include "base/error.h"

#define MOST_SUGGESTIONS 3

struct suggestions {
    const char *typed; /* borrowed */
    char *nearest[MOST_SUGGESTIONS];
    size_t count, distance;
};

void suggestions_offer(struct suggestions *suggestions, const char *candidate);
/* Adds "did you mean 'PREFIXa' or 'PREFIXb'?" to the error, or else `fallback` unless it is NULL.
 * Frees the suggestions and returns `error`. */
MUST_CHECK struct error *suggestions_advise(struct suggestions *suggestions, struct error *error,
                                            const char *prefix, const char *fallback);
