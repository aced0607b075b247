/* The processes of a capture that have a runtime in them, through time. One thread, the owner, says
 * what happens to them. Any thread may enter one, and only one is inside at a time. */
#pragma once

#include "base/warnings.h"
#include "runtime/heap_reader.h"

/* Of STACK_RUNTIME. */
#define RUNTIME_FAULT_EXPLANATION                                                                  \
    "a language's runtime was between two frames, or its program ended before stint had read its " \
    "code; a longer run makes that share small"

enum runtime_use {
    RUNTIME_STEPS, /* its frames are on the native stack */
    RUNTIME_WALKS, /* they are on the heap */
};

struct runtime_set;

/* Times are by this clock. */
struct runtime_set *runtime_set_create(int clock);
void runtime_set_destroy(struct runtime_set *set);
struct frame_names *runtime_set_names(struct runtime_set *set);
/* Whether it has never had a process. */
bool runtime_set_is_unused(const struct runtime_set *set);

/* For the owner. */

/* The binary must outlive the set. False if the process has it already. */
bool runtime_set_add(struct runtime_set *set, int32_t pid, uint64_t time,
                     const struct runtime_binary *binary, uint64_t bias);
void runtime_set_fork(struct runtime_set *set, int32_t parent, int32_t pid, uint64_t time);
void runtime_set_exec(struct runtime_set *set, int32_t pid, uint64_t time);
void runtime_set_exit(struct runtime_set *set, int32_t pid, uint64_t time);
void runtime_set_note_own_names(struct runtime_set *set, int32_t pid, bool is_jitdump);
/* Without entering it. What may be used is its binary, its bias and `has_own_names`. */
const struct runtime_process *runtime_set_peek(const struct runtime_set *set, int32_t pid,
                                               uint64_t time, enum runtime_use use);
/* Forgets the processes that ended long ago, and says which of the rest cannot be read. */
void runtime_set_tidy(struct runtime_set *set, bool is_last, struct warnings *warnings);

/* For any thread. */

/* NULL if the process then had no such runtime that stint knows. Else it is ready to be asked about
 * that time, and must be left again. */
struct runtime_process *runtime_set_enter(struct runtime_set *set, int32_t pid, uint64_t time,
                                          enum runtime_use use);
void runtime_set_leave(struct runtime_set *set);
/* The frames that a thread has on the heap now. False if it has none, or they cannot be read. */
bool runtime_set_read_thread(struct runtime_set *set, int32_t pid, struct heap_thread *thread,
                             struct language_stack *stack);
