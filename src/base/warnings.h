/* What a result lacks, and why. The library adds to the list; the command prints it to stderr and
 * into its JSON. A zeroed list is empty. Adding is safe across threads. */
#pragma once

#include <pthread.h>

#include "base/vector.h"

struct warning {
    char *code; /* a stable word for scripts, such as "lost" */
    char *message;
};

struct warnings {
    VECTOR(struct warning) list;
    bool damaged; /* the input was damaged or unfinished: exit status 3 */
    pthread_mutex_t lock;
};

/* A message that is already in the list is not added again. */
PRINTF_LIKE(3, 4)
void warnings_add(struct warnings *warnings, const char *code, const char *format, ...);
/* The same, and marks the input as damaged. */
PRINTF_LIKE(3, 4)
void warnings_add_damage(struct warnings *warnings, const char *code, const char *format, ...);
void warnings_add_all(struct warnings *warnings, const struct warnings *others);
bool warnings_include(struct warnings *warnings, const char *code);
/* Gives the list an order that does not depend on which thread came first. */
void warnings_sort(struct warnings *warnings);
void warnings_deinit(struct warnings *warnings);
