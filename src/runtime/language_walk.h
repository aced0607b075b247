/* Unwinds a stack with the help of its process's runtime, and joins the language's frames to the
 * native ones. A zeroed walker is ready. One thread. */
#pragma once

#include "runtime/runtime.h"

struct language_walker {
    struct language_stack stepped;
    placed_frames native, joined;
    VECTOR(uint64_t) stack_pointers;
};

struct language_request {
    const struct unwind_request *unwinding;
    struct runtime_process *process;   /* whose frames are on the native stack; may be NULL */
    const struct language_stack *heap; /* the thread's frames on the heap; may be NULL */
};

/* As unwinder_walk. */
enum unwind_outcome language_walk(struct language_walker *walker, struct unwinder *unwinder,
                                  struct language_request request, uint64_t *addresses, size_t most,
                                  size_t *count);
void language_walker_deinit(struct language_walker *walker);
