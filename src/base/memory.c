#include "base/memory.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_SIZE ((size_t)2 << 20)
#define SMALLEST_MAPPED_BLOCK (4 << 20)
/* glibc takes no larger block than 32 MB from a heap. */
#define HEAP_PREPARED (30 << 20)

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

/* Fewer system calls and page faults while tables grow; and glibc reserves 64 MB of address space
 * for each arena, which counts against 'ulimit -v'. */
void memory_tune(void)
{
    mallopt(M_ARENA_MAX, 8);
    mallopt(M_TOP_PAD, 4 << 20);
    mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 16 << 20);
}

/* The advice stays with the heap when the block is freed, as long as the heap is not trimmed. */
void memory_expect_growth(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_PREPARED);
    mallopt(M_MMAP_THRESHOLD, HEAP_PREPARED + HUGE_PAGE_SIZE);
    void *block = malloc(HEAP_PREPARED);
    mallopt(M_MMAP_THRESHOLD, SMALLEST_MAPPED_BLOCK);
    if (block)
        ask_for_huge_pages(block);
    free(block);
    pthread_mutex_unlock(&lock);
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
