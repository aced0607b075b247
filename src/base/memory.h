/* Allocation that never returns NULL. A size that comes from input is checked against a limit
 * before it gets here, so exhaustion is the machine's fault and ends the run. */
#pragma once

#include <stdarg.h>
#include <stdlib.h>

#include "base/common.h"

/* `handler` reports the failure and does not return. Without one, exhaustion aborts. */
void memory_on_exhaustion(void (*handler)(size_t wanted));
_Noreturn void memory_exhausted(size_t wanted);

#define ALLOCATOR __attribute__((returns_nonnull, warn_unused_result))

ALLOCATOR void *xmalloc(size_t size);
ALLOCATOR void *xcalloc(size_t count, size_t size);
ALLOCATOR void *xreallocarray(void *old, size_t count, size_t size);
ALLOCATOR void *xmemdup(const void *data, size_t size);
ALLOCATOR char *xstrdup(const char *text);
ALLOCATOR char *xstrndup(const char *text, size_t most);
ALLOCATOR PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
ALLOCATOR PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);

/* A zeroed object. */
#define NEW(type) ((type *)xcalloc(1, sizeof(type)))

static inline void freep(void *pointer)
{
    free(*(void **)pointer);
}
#define AUTO_FREE CLEANUP(freep)

/* Sets up the allocator. For the start of the program. */
void memory_tune(void);
/* Asks for huge pages for the next 30 MB that this thread allocates, at the cost of about 4 MB. */
void memory_expect_growth(void);
