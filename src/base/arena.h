/* Many small allocations that are freed together and never move. A zeroed arena is empty.
 * One thread at a time. */
#pragma once

#include "base/memory.h"

struct arena {
    struct arena_block *blocks;
    uint8_t *next;
    size_t left, total;
};

/* Aligned to 8 bytes, not zeroed. */
ALLOCATOR void *arena_allocate(struct arena *arena, size_t size);
ALLOCATOR void *arena_zeroed(struct arena *arena, size_t size);
ALLOCATOR void *arena_copy(struct arena *arena, const void *data, size_t size);
ALLOCATOR char *arena_string(struct arena *arena, const char *text);
/* `length` bytes and a terminator. */
ALLOCATOR char *arena_substring(struct arena *arena, const char *text, size_t length);
ALLOCATOR PRINTF_LIKE(2, 3) char *arena_printf(struct arena *arena, const char *format, ...);
void arena_deinit(struct arena *arena);

#define ARENA_NEW(arena, type)                                                                     \
    ({                                                                                             \
        _Static_assert(_Alignof(type) <= 8, "arenas align to 8 bytes");                            \
        (type *)arena_zeroed(arena, sizeof(type));                                                 \
    })
