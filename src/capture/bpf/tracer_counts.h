/* Adds calls up. Only a thread itself writes to its counts, so they need no atomics. */
#pragma once

#include "base/histogram_bucket.h"
#include "capture/bpf/tracer_threads.h"

static __always_inline void *counts_of(__u32 when)
{
    return when & 1 ? (void *)&odd_counts : (void *)&even_counts;
}

/* The kernel inlines a look-up only where the map is always the same, so the two stay apart. */
static __always_inline union count_value *find_count(__u32 when, const struct count_key *key)
{
    if (when & 1)
        return bpf_map_lookup_elem(&odd_counts, key);
    union count_value *value = bpf_map_lookup_elem(&even_counts, key);
    barrier_var(value);
    return value;
}

static void add_count(__u32 when, const struct count_key *key, const union count_value *value)
{
    if (bpf_map_update_elem(counts_of(when), key, value, BPF_ANY))
        __sync_fetch_and_add(&losses.counts, 1);
    if (__sync_fetch_and_add(&added_counts, 1) == TRACER_MOST_COUNTS / 8) {
        __u64 kind = RECORD_CROWDED;
        bpf_ringbuf_output(&ring, &kind, sizeof kind, BPF_RB_FORCE_WAKEUP);
    }
}

static void describe(struct task_struct *task, const struct followed_thread *thread, __u32 when,
                     enum serial_state state)
{
    if (!settings.counts || !(thread->counted || settings.usage))
        return;
    struct count_key key = {.serial = thread->serial, .outcome = OUTCOME_THREAD};
    union count_value value = {
        .facts = {thread->identity, thread->pid, thread->tid, state, thread->cgroup,
                  usage_so_far(task, thread)},
    };
    BPF_CORE_READ_INTO(&value.facts.name, task, comm);
    BPF_CORE_READ_INTO(&value.facts.process_name, task, group_leader, comm);
    add_count(when, &key, &value);
}

static __always_inline void add_duration(union count_value *value, __u64 duration, __u64 bytes)
{
    __u64 high = duration >> 32, low = (__u32)duration, cross = high * low;
    __u64 square = duration * duration;
    __u64 carry = square < low * low;
    value->squares_low += square;
    value->squares_high += high * high + (cross >> 31) + carry + (value->squares_low < square);
    value->count++;
    value->total += duration;
    if (settings.paths)
        value->bytes += bytes;
    if (duration < value->min)
        value->min = duration;
    if (duration > value->max)
        value->max = duration;
}

/* Not static, so that the verifier walks its branches once. */
__noinline int bucket_of(__u64 duration)
{
    return histogram_bucket(duration);
}

static __always_inline void count(struct task_struct *task, struct followed_thread *thread,
                                  __u16 outcome, __u64 duration, __u64 bytes, bool is_echo)
{
    __u32 when = *(volatile __u32 *)&epoch;
    struct count_key key = {thread->serial, thread->number, outcome, thread->compat, is_echo};
    if (settings.paths)
        key.path = thread->paths[is_echo];
    if (settings.percentiles && outcome < OUTCOME_UNFINISHED)
        key.bucket = bucket_of(duration);
    __u64 words[2];
    __builtin_memcpy(words, &key, sizeof key);
    struct count_slot *slot = &count_slots[when & 1][slot_index(words[0] + (words[1] << 20))];
    if (slot->key_words[0] == words[0] && slot->key_words[1] == words[1])
        return add_duration(&slot->value, duration, bytes);
    union count_value *value = find_count(when, &key);
    if (value)
        return add_duration(value, duration, bytes);
    if (thread->described != when + 1) {
        thread->described = when + 1;
        thread->counted = true;
        describe(task, thread, when, SERIAL_RUNS);
    }
    union count_value first;
    __builtin_memset(&first, 0, sizeof first);
    first.min = duration;
    add_duration(&first, duration, bytes);
    if (__sync_val_compare_and_swap(&slot->key_words[0], 0, words[0]))
        return add_count(when, &key, &first);
    slot->key_words[1] = words[1];
    slot->value = first;
}
