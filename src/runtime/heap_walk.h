/* For a runtime that keeps its frames on the heap, where a copy of the stack does not reach. Its
 * walk is written once, in its folder's walk.h, and runs in two places: in BPF at the event, and in
 * stint for a thread that rests, or where there is no BPF. Each place defines the functions below.
 *
 * So a walk keeps to what the verifier allows: its variables are in the `heap_walk`, it loops only
 * through heap_loop, and it bounds each offset and size just before use. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#define MOST_HEAP_FRAMES 2048
#define LARGEST_CODE_DESCRIPTION 32000
#define HEAP_SCRATCH_SIZE 256

#define HEAP_FUNCTION static inline __attribute__((always_inline))
/* Keeps the compiler from moving a bound away from the use that needs it. */
#define HEAP_BARRIER(variable) __asm__ volatile("" : "+r"(variable))

enum heap_runtime {
#define RUNTIME(name)
#define HEAP_RUNTIME(name) HEAP_RUNTIME_##name,
#include "runtime/runtimes.def"
#undef RUNTIME
#undef HEAP_RUNTIME
};

/* What a walk needs to know of a binary. Its addresses lack the bias. */
struct heap_plan {
    __u64 runtime;
    __u64 loop[2][2]; /* as in a language_stack */
    __u64 facts[12];  /* the runtime's own */
};

/* Without a code, it only gives the place of the frames before it that have none yet. */
struct heap_frame {
    __u64 code;     /* stands for one function's code, and is never used for another's */
    __u64 position; /* in that code; or the place */
};

enum heap_outcome {
    HEAP_WHOLE,
    HEAP_CUT,
    HEAP_BROKEN,
};

struct heap_walk {
    __u64 thread; /* the runtime's own record of the thread: a guess before, and found after */
    __u64 variables[8];
    __u8 scratch[HEAP_SCRATCH_SIZE + 8];
    /* From here on it is the result. */
    __u8 message_kind, outcome;
    __u16 desk;
    __u32 count;
    __u64 bias;
    struct heap_plan plan;
    struct heap_frame frames[MOST_HEAP_FRAMES];
};

/* All that it takes to name any position in one function's code. */
struct code_description {
    __u8 message_kind, runtime;
    __u16 size;
    __u32 padding;
    __u64 code;
    __u8 bytes[LARGEST_CODE_DESCRIPTION]; /* the runtime's own */
};

struct heap_job {
    struct heap_walk *walk;
    struct code_description *description;
    void *context;
    __u64 thread_name; /* for heap_is_this_thread */
};

typedef long heap_step(__u32 index, struct heap_job *job);

HEAP_FUNCTION __u64 heap_mix(__u64 sum, __u64 word)
{
    sum = (sum ^ word) * 0x9e3779b97f4a7c15ULL;
    return sum ^ sum >> 29;
}

/* False if there is no room, and the walk must end. */
HEAP_FUNCTION bool heap_add_frame(struct heap_walk *walk, __u64 code, __u64 position)
{
    __u64 count = walk->count;
    HEAP_BARRIER(count);
    if (count >= MOST_HEAP_FRAMES) {
        walk->outcome = HEAP_CUT;
        return false;
    }
    walk->frames[count] = (struct heap_frame){code, position};
    walk->count = (__u32)count + 1;
    return true;
}
