/* Where the walker's programs put a message together, and how they send it. */
#pragma once

#include "capture/bpf/items.h"
#include "capture/bpf/walks.h"
#include "runtime/heap_walk.h"
#include "unwind/packed_rule.h"

#define WORD 8

struct desk {
    __u64 is_taken;
    struct {
        __u64 ip, sp, fp, epoch;
        __u64 read_from; /* the address of `page` */
        __u64 copy_end;
        __u8 is_in_call, needs_registers, stops_at_hole;
    } walk;
    struct copy_tail tail;
    struct page_head page_head;
    __u8 page[WALK_PAGE_SIZE];
    struct ring_record call;
    struct heap_walk heap;
    struct frame_places places;
    struct chain_head head;
    __u64 frames[WALK_MOST_FRAMES + sizeof(struct copy_tail) / WORD];
};

#define ARRAY_MAP(name, value_type, most, flags)                                                   \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_ARRAY);                                                          \
        __uint(map_flags, flags);                                                                  \
        __uint(max_entries, most);                                                                 \
        __uint(key_size, sizeof(__u32));                                                           \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

/* The sampler sizes those that have 1 here. */
ARRAY_MAP(rules, struct rule_bucket, 1 << RULE_BUCKET_BITS, BPF_F_MMAPABLE);
ARRAY_MAP(counts, struct cpu_counts, 1, BPF_F_MMAPABLE);
ARRAY_MAP(desks, struct desk, 1, 0);

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(__u32));
} rings SEC(".maps");

const volatile struct walker_settings settings;

static __always_inline struct cpu_counts *counts_here(void)
{
    __u32 cpu = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&counts, &cpu);
}

/* The ring counts a message that it had no room for as a lost record, which the sampler takes off.
 */
static __always_inline bool send(void *context, void *message, __u64 size)
{
    long failure = bpf_perf_event_output(context, &rings, BPF_F_CURRENT_CPU, message, size);
    struct cpu_counts *here = failure == -ENOSPC ? counts_here() : NULL;
    if (here)
        __sync_fetch_and_add(&here->unsent, 1);
    return !failure;
}

/* Sets `*taken` to the number of a free desk, plus 1. */
static long try_desk(__u32 index, __u32 *taken)
{
    __u32 number = (bpf_get_smp_processor_id() * DESKS_PER_CPU + index) % settings.desks;
    struct desk *desk = bpf_map_lookup_elem(&desks, &number);
    if (!desk || __sync_lock_test_and_set(&desk->is_taken, 1))
        return 0;
    *taken = number + 1;
    return 1;
}

/* NULL if all are taken. Give it back by clearing `is_taken`. */
static __always_inline struct desk *take_desk(__u32 *number)
{
    __u32 taken = 0;
    bpf_loop(DESKS_PER_CPU + SPARE_DESKS, try_desk, &taken, 0);
    *number = taken - 1;
    return bpf_map_lookup_elem(&desks, number);
}
