/* A large recording, mapped so that its records need no copy. Pages count as resident while they
 * are mapped, so each thread gives back those that it has passed. */
#pragma once

#include "base/common.h"

/* Empty where copying is the better way: for a small file, and under a limit on address space. */
struct bytes view_open(int fd, uint64_t size);
void view_close(struct bytes *view);

/* The stretches of views that one thread has used lately. Zeroed is empty. */
struct view_trail {
    struct bytes stretches[4];
    unsigned oldest;
};

/* The bytes at `position`, which stay readable for the life of the view. */
const uint8_t *view_at(struct bytes view, uint64_t position, size_t size, struct view_trail *trail);
/* Due before a view on the trail is closed. */
void view_trail_release(struct view_trail *trail);

/* For a walk through records in a view, where nothing else brings them into the cache. `step` is
 * the size of the record just passed, and so about what the walk moves by. */
static ALWAYS_INLINE void view_fetch_ahead(const uint8_t *at, size_t step)
{
    /* Where records are long, these are the end of the next and the start of the one after it. */
    const uint8_t *ahead = at + (step < 3072 ? 3072 : step - 128);
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + 64);
    if (step > 128) {
#pragma GCC unroll 5
        for (size_t line = 2; line < 7; line++)
            __builtin_prefetch(ahead + 64 * line);
    }
}
