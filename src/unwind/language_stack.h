/* The frames of a program's own language, and how they take their places among native frames. */
#pragma once

#include "base/vector.h"

struct placed_frame {
    uint64_t address; /* as in a call chain */
    /* Of a native frame, its stack pointer. Of a language's frame, any address in the native frame
     * that runs it, or 0 if that is not known. */
    uint64_t place;
};

typedef VECTOR(struct placed_frame) placed_frames;

#define MOST_LOOP_PARTS 2

/* A zeroed one is empty. */
struct language_stack {
    placed_frames frames; /* leaf first */
    /* For an interpreter whose frames have no places: its code, each call of which runs one. */
    struct interval loop[MOST_LOOP_PARTS];
    bool is_cut; /* it goes on past its last frame */
};

/* Gives the native frames, with the language's frames in place of those that run them. `is_whole`
 * says that the native frames reach the thread's first. */
void language_stack_join(const struct language_stack *stack, const placed_frames *native,
                         bool is_whole, placed_frames *joined);
void language_stack_deinit(struct language_stack *stack);
/* NULL for an empty one. Otherwise it takes over the contents, and leaves `stack` empty. */
struct language_stack *language_stack_move(struct language_stack *stack);
void language_stack_destroy(struct language_stack *stack);
