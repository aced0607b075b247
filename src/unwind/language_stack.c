#include "unwind/language_stack.h"

static bool is_in_loop(const struct language_stack *stack, const placed_frames *native,
                       size_t index)
{
    uint64_t address = native->items[index].address - (index > 0);
    for (size_t part = 0; part < MOST_LOOP_PARTS; part++) {
        if (interval_holds(stack->loop[part], address))
            return true;
    }
    return false;
}

/* The innermost call of the loop may not have begun its frame, or may have ended it. */
static size_t count_idle_loops(const struct language_stack *stack, const placed_frames *native)
{
    size_t loops = 0;
    for (size_t i = 0; i < native->count; i++)
        loops += is_in_loop(stack, native, i);
    return loops == stack->frames.count + 1;
}

/* How many of the language's frames, from `next` on, lie in this native frame or below it. */
static size_t count_placed(const struct language_stack *stack, size_t next,
                           const placed_frames *native, size_t index, bool is_whole)
{
    bool is_last = index + 1 == native->count;
    if (is_last && is_whole)
        return 0;
    uint64_t end = is_last ? native->items[index].place + 1 : native->items[index + 1].place;
    size_t count = 0;
    while (next + count < stack->frames.count && stack->frames.items[next + count].place < end)
        count++;
    return count;
}

void language_stack_join(const struct language_stack *stack, const placed_frames *native,
                         bool is_whole, placed_frames *joined)
{
    const placed_frames *own = &stack->frames;
    bool counts_loops = stack->loop[0].until;
    size_t idle = counts_loops && is_whole ? count_idle_loops(stack, native) : 0, next = 0;
    joined->count = 0;
    vector_reserve(joined, native->count + own->count);
    for (size_t i = 0; i < native->count && !(stack->is_cut && next == own->count); i++) {
        struct placed_frame frame = native->items[i];
        size_t count = counts_loops ? next < own->count && is_in_loop(stack, native, i)
                                    : count_placed(stack, next, native, i, is_whole);
        if (count && idle)
            count = idle = 0;
        /* Frames from below this one go before it, and do not take its place. */
        bool stays = !count || (!counts_loops && own->items[next + count - 1].place < frame.place);
        for (; count; count--)
            joined->items[joined->count++] =
                (struct placed_frame){own->items[next++].address, frame.place};
        if (stays)
            joined->items[joined->count++] = frame;
    }
    while (next < own->count)
        joined->items[joined->count++] =
            (struct placed_frame){own->items[next++].address, UINT64_MAX};
}

void language_stack_deinit(struct language_stack *stack)
{
    vector_deinit(&stack->frames);
}

struct language_stack *language_stack_move(struct language_stack *stack)
{
    if (!stack->frames.count)
        return NULL;
    struct language_stack *moved = xmemdup(stack, sizeof *stack);
    *stack = (struct language_stack){0};
    return moved;
}

void language_stack_destroy(struct language_stack *stack)
{
    if (stack)
        language_stack_deinit(stack);
    free(stack);
}
