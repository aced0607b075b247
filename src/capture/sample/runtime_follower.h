/* Finds the language runtimes in a capture's processes, and gives their frames to the samples that
 * no later stage unwinds. One thread, except for `set`. */
#pragma once

#include "capture/sample/late_frames.h"
#include "capture/symbols/jit_follower.h"

/* A process whose frames on the heap the kernel has yet to be told how to walk. */
struct heap_process {
    int32_t pid;
    const struct runtime_binary *binary;
    uint64_t bias;
    unsigned attempts;
};

struct runtime_follower {
    struct runtime_set *set;
    /* Tells the kernel of one; false if that must be tried again later. May be NULL. */
    bool (*announce)(void *context, const struct heap_process *process);
    void *context;

    u64_table binaries;  /* by the file's identity; NULL for one without a runtime */
    u64_table generated; /* the megabytes of each process that hold generated code */
    VECTOR(struct heap_process) unannounced;
    struct late_frames late;
    const struct runtime_kind *late_kind;
    uint64_t hurried_until, tidied_at;
    struct warnings found;
    size_t warnings_said;
    bool has_asked_for_stacks;
};

void runtime_follower_init(struct runtime_follower *follower, int clock);
void runtime_follower_deinit(struct runtime_follower *follower);

/* Takes any side record. */
void runtime_follower_note(struct runtime_follower *follower, const struct side_record *side);
/* Appends the sample to `records` if it has to be changed, and says whether it did. */
bool runtime_follower_rewrite(struct runtime_follower *follower, const struct event_desc *event,
                              struct record record, struct output *records);
/* A command is about to start. If it is a runtime, that should be known before its own code runs.
 */
void runtime_follower_expect_program(struct runtime_follower *follower);
/* Whether records must be taken from the rings every LATE_FRAMES_INTERVAL. */
bool runtime_follower_is_hurried(const struct runtime_follower *follower);
/* Learns from `jit` which processes name their own code. */
void runtime_follower_tick(struct runtime_follower *follower, const struct jit_follower *jit);
/* Adds what is newly known to be missing to the warnings, and to the records unless they are NULL.
 */
void runtime_follower_warn(struct runtime_follower *follower, bool is_last,
                           struct warnings *warnings, struct output *records);
