/* Walks the frames that a language's runtime keeps on the heap, and sends them. The first time that
 * it meets a function's code it sends all that names it, so nothing is read at a later moment. */
#pragma once

#include "capture/bpf/desks.h"
#include "capture/bpf/heap_keys.h"

#define THREAD_HINTS 4096

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, MOST_HEAP_PROGRAMS);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(struct placed_plan));
} heap_plans SEC(".maps");

/* Both are by the low bits of their key, and only save work. */
ARRAY_MAP(described, __u64, DESCRIBED_SLOTS, BPF_F_MMAPABLE);
ARRAY_MAP(thread_hints, __u64, THREAD_HINTS, 0);

__u32 has_heap_plans;

/* The functions of runtime/heap_place.h. */

static __always_inline bool heap_read(struct heap_job *job __attribute__((unused)), void *buffer,
                                      __u64 size, __u64 address)
{
    return !bpf_probe_read_user(buffer, size, (void *)address);
}

#define heap_loop(job, most, step) bpf_loop(most, step, job, 0)

/* A pthread_t is the address of its thread block. */
static __always_inline bool heap_is_this_thread(struct heap_job *job, __u64 pthread)
{
    return pthread == job->thread_name;
}

static __always_inline __u64 *described_slot(__u64 code)
{
    __u32 slot = (code >> 32) % DESCRIBED_SLOTS;
    return bpf_map_lookup_elem(&described, &slot);
}

static __always_inline bool heap_knows_code(struct heap_job *job __attribute__((unused)),
                                            __u64 code)
{
    __u64 *slot = described_slot(code);
    return slot && *slot == code;
}

static __always_inline void heap_describe_code(struct heap_job *job)
{
    struct code_description *description = job->description;
    description->message_kind = MESSAGE_CODE;
    description->runtime = job->walk->plan.runtime;
    __u64 size = __builtin_offsetof(struct code_description, bytes) + description->size;
    __u64 *slot = described_slot(description->code);
    barrier_var(size);
    if (slot && size <= sizeof *description && send(job->context, description, size))
        *slot = description->code;
}

#include "runtime/python/walk.h"

static __always_inline bool take_plan(struct heap_walk *walk, struct mm_struct *mm)
{
    __u64 code = mm->start_code,
          key = heap_program_key(code, mm->end_code, mm->start_data, mm->end_data);
    const struct placed_plan *placed = bpf_map_lookup_elem(&heap_plans, &key);
    walk->bias = code;
    if (!placed) {
        key = heap_process_key(key, code, mm->start_stack);
        placed = bpf_map_lookup_elem(&heap_plans, &key);
        walk->bias = 0;
    }
    if (!placed)
        return false;
    walk->bias += placed->bias;
    walk->plan = placed->plan;
    return true;
}

/* Whether there is anything to join to the native frames. It uses the desk's `frames`. */
static __always_inline bool send_heap_frames(void *context, struct desk *desk,
                                             struct task_struct *task)
{
    struct heap_walk *walk = &desk->heap;
    __u32 slot = (__u32)task->pid % THREAD_HINTS;
    __u64 *hint = has_heap_plans ? bpf_map_lookup_elem(&thread_hints, &slot) : NULL;
    if (!hint || !take_plan(walk, task->mm))
        return false;
    struct heap_job job = {walk, (struct code_description *)desk->frames, context,
                           task->thread.fsbase};
    walk->thread = *hint;
    walk->count = 0;
    walk->outcome = HEAP_WHOLE;
#define RUNTIME(name)
#define HEAP_RUNTIME(name)                                                                         \
    if (walk->plan.runtime == HEAP_RUNTIME_##name)                                                 \
        name##_walk(&job);
#include "runtime/runtimes.def"
    *hint = walk->thread;
    __u64 count = walk->count;
    barrier_var(count);
    if (count > MOST_HEAP_FRAMES || (!count && walk->outcome == HEAP_WHOLE))
        return false;
    walk->message_kind = MESSAGE_HEAP_FRAMES;
    walk->desk = desk->head.desk;
    return send(context, &walk->message_kind,
                __builtin_offsetof(struct heap_walk, frames) -
                    __builtin_offsetof(struct heap_walk, message_kind) +
                    count * sizeof *walk->frames);
}

_Static_assert(sizeof(struct code_description) <= sizeof((struct desk *)0)->frames, "it fits");
