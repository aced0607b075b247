/* Spells a stack into frames: each location gives its inlined frames and then its function. Frames
 * are numbers, whose meaning is the caller's. */
#pragma once

#include "pipeline/stacks/frames.h"

/* A deeper stack loses its outer frames. */
#define DEEPEST_SPELLING (UINT16_MAX - MOST_INLINED_FRAMES)

typedef VECTOR(uint32_t) frame_list;

/* A location's frames, innermost first: at most MOST_INLINED_FRAMES, and valid until the next call.
 */
typedef const uint32_t *location_speller(void *context, struct location_id location, size_t *count);

/* Appends the frames of the innermost `most` locations, or of all if that is 0, leaf first. */
static ALWAYS_INLINE void stack_spell(struct stack stack, size_t most, location_speller *spell,
                                      void *context, frame_list *frames)
{
    size_t depth = most ? MIN(most, stack.depth) : stack.depth, size = frames->count;
    vector_reserve(frames,
                   size + MIN(depth * MOST_INLINED_FRAMES, DEEPEST_SPELLING + MOST_INLINED_FRAMES));
    uint32_t *items = frames->items;
    for (size_t i = 0, limit = size + DEEPEST_SPELLING, count; i < depth && size < limit; i++) {
        const uint32_t *expansion = spell(context, stack.frames[i], &count);
        items[size++] = expansion[0];
        for (size_t inner = 1; inner < count; inner++)
            items[size++] = expansion[inner];
    }
    frames->count = size;
}

/* Turns leaf first into root first. */
static inline void frame_list_reverse(frame_list *frames)
{
    for (size_t low = 0, high = frames->count; low + 1 < high; low++, high--) {
        uint32_t kept = frames->items[low];
        frames->items[low] = frames->items[high - 1];
        frames->items[high - 1] = kept;
    }
}
