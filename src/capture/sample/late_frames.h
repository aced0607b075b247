/* Without BPF, a runtime's frames on the heap can only be read after the sample. They are then of
 * another moment than its native frames, so they take the place of all of those. A thread that has
 * gone to sleep meanwhile is in another call for certain, and its sample keeps what it has. Set
 * `runtimes` and `clock`, and leave the rest zeroed. One thread. */
#pragma once

#include "event/sample.h"
#include "runtime/runtime_set.h"

/* How often the rings are to be read. */
#define LATE_FRAMES_INTERVAL NS_PER_MS

struct late_thread {
    uint64_t key;
    struct heap_thread thread;
    struct language_stack stack; /* as it last was while the thread ran */
    uint64_t read_at, tried_at;
    int64_t sleeps; /* how many it had had by the last try */
    bool has_slept; /* between the read and the try before it */
};

struct late_frames {
    struct runtime_set *runtimes;
    int clock;
    TABLE(struct late_thread) threads;
    struct language_stack scratch;
    uint64_t taken, missed; /* samples */
};

/* Appends the sample with those frames. False if it is to stay as it is. */
bool late_frames_rewrite(struct late_frames *late, const struct sample *sample,
                         struct output *records);
void late_frames_forget_thread(struct late_frames *late, int32_t tid);
void late_frames_deinit(struct late_frames *late);
