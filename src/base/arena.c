#include "base/arena.h"

#include <string.h>

#define SMALLEST_BLOCK ((size_t)1024)
#define LARGEST_BLOCK ((size_t)16 << 20)

struct arena_block {
    struct arena_block *previous;
    uint8_t data[];
};

void *arena_allocate(struct arena *arena, size_t size)
{
    size = align_up(size ? size : 1, 8);
    if (UNLIKELY(size > arena->left)) {
        size_t usual = MIN(MAX(arena->total, SMALLEST_BLOCK), LARGEST_BLOCK);
        size_t block_size = MAX(size, usual);
        struct arena_block *block = xmalloc(sizeof *block + block_size);
        block->previous = arena->blocks;
        *arena = (struct arena){block, block->data, block_size, arena->total + block_size};
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    return memset(arena_allocate(arena, size), 0, size);
}

void *arena_copy(struct arena *arena, const void *data, size_t size)
{
    void *copy = arena_allocate(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

char *arena_substring(struct arena *arena, const char *text, size_t length)
{
    char *copy = arena_allocate(arena, length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *arena_string(struct arena *arena, const char *text)
{
    return arena_substring(arena, text, strlen(text));
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    return arena_string(arena, text);
}

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}
