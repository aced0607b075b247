#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)

static void (*exhaustion_handler)(size_t wanted);

void memory_on_exhaustion(void (*handler)(size_t wanted))
{
    exhaustion_handler = handler;
}

void memory_exhausted(size_t wanted)
{
    if (exhaustion_handler)
        exhaustion_handler(wanted);
    abort();
}

/* One fault then stands for 512, and a large table fits in the TLB. The advice covers the whole
 * block, because realloc cannot move a mapping that has been split. */
static void ask_for_huge_pages(void *memory)
{
    size_t lead = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - lead, lead + malloc_usable_size(memory), MADV_HUGEPAGE);
}

static void *checked(void *memory, size_t wanted)
{
    if (!memory)
        memory_exhausted(wanted);
    if (UNLIKELY(wanted >= HUGE_PAGE_SIZE))
        ask_for_huge_pages(memory);
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1), size);
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1), count * size);
}

void *xreallocarray(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1), count * size);
}

void *xmemdup(const void *data, size_t size)
{
    void *copy = xmalloc(size);
    if (size)
        memcpy(copy, data, size);
    return copy;
}

char *xstrdup(const char *text)
{
    return xmemdup(text, strlen(text) + 1);
}

char *xstrndup(const char *text, size_t most)
{
    return checked(strndup(text, most), 0);
}

char *xvasprintf(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        memory_exhausted(0);
    return text;
}

char *xasprintf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return text;
}
