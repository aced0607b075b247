/* The maps of the tracer, and what it knows of each thread. */
#pragma once

#include "capture/bpf/items.h"

enum phase {
    PHASE_OUTSIDE,
    PHASE_ENTERED,
    PHASE_FOUND,   /* it was inside a call when we attached */
    PHASE_SKIPPED, /* inside a call that is not wanted */
    PHASE_HELD,    /* the workload before its exec */
};

struct followed_thread {
    __u64 start;
    __s32 number;
    __u8 phase, compat, outside_cgroups, counted;
    __u32 serial, identity;
    __u32 described; /* one more than the epoch that has its facts */
    __u32 pid, tid;
    __u32 paths[2]; /* the ids of those that its call counts for */
    __u64 call_arguments[2];
    __u64 cgroup;
    struct usage_counters usage_at_start, used;
    __u64 switched_in, runtime_at_switch; /* when it last got a CPU; 0 if that was not seen */
};

/* A thread that finds its slot free lives there, and its entry in `threads` lies idle. That saves
 * two look-ups in each call. */
struct thread_slot {
    __u64 task; /* 0 if it is free, and 1 while it is being filled */
    struct followed_thread thread;
} __attribute__((aligned(64)));

#define HASH_MAP(name, key_type, value_type, most)                                                 \
    struct {                                                                                       \
        __uint(type, BPF_MAP_TYPE_HASH);                                                           \
        __uint(map_flags, BPF_F_NO_PREALLOC);                                                      \
        __uint(max_entries, most);                                                                 \
        __uint(key_size, sizeof(key_type));                                                        \
        __uint(value_size, sizeof(value_type));                                                    \
    } name SEC(".maps")

/* By the task's address, which unlike its tid survives an exec. */
HASH_MAP(threads, __u64, struct followed_thread, TRACER_MOST_THREADS);
HASH_MAP(records, __u64, struct ring_record, TRACER_MOST_THREADS);
HASH_MAP(watched, __u64, __u8, TRACER_MOST_THREADS);
/* The loader empties one of these while the other fills. */
HASH_MAP(even_counts, struct count_key, union count_value, TRACER_MOST_COUNTS);
HASH_MAP(odd_counts, struct count_key, union count_value, TRACER_MOST_COUNTS);

/* From a descriptor's digest to the id under which its name has been sent. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, TRACER_KNOWN_PATHS);
    __uint(key_size, sizeof(__u64));
    __uint(value_size, sizeof(__u32));
} path_ids SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, TRACER_SLOTS);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct thread_slot));
} thread_slots SEC(".maps");

const volatile struct tracer_settings settings;

struct call_plan plans[2][TRACER_NUMBERS];
struct count_slot count_slots[2][TRACER_SLOTS]; /* for even and odd epochs */
struct ring_record blank_record;
struct tracer_losses losses;
__u32 epoch, stopped, walk_purpose, last_serial, last_path, pid_level;
__u64 pid_namespace, live_threads, added_counts;

static __always_inline bool is_watched(__u64 key)
{
    return bpf_map_lookup_elem(&watched, &key);
}

static __always_inline __u32 slot_index(__u64 key)
{
    return key * 0x9e3779b97f4a7c15 >> (64 - TRACER_SLOT_BITS);
}

/* The verifier allows no arithmetic on a pointer, so this makes a plain number of it. */
static __always_inline __u64 address_of(struct task_struct *task)
{
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &task);
    return address;
}

static __always_inline struct thread_slot *thread_slot_of(__u64 key)
{
    __u32 index = slot_index(key);
    return bpf_map_lookup_elem(&thread_slots, &index);
}

static __always_inline struct followed_thread *thread_at(__u64 key)
{
    struct thread_slot *slot = thread_slot_of(key);
    if (slot && slot->task == key)
        return &slot->thread;
    return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct followed_thread *find_thread(struct task_struct *task)
{
    return thread_at(address_of(task));
}

static __always_inline struct upid *upid_at(struct pid *pid, __u32 level)
{
    __u64 offset = bpf_core_field_offset(pid->numbers) + level * bpf_core_type_size(struct upid);
    return (void *)pid + offset;
}

/* The id that stint's own pid namespace has for a task, or 0. */
static __u32 visible_id(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *upid = upid_at(pid, pid_level);
    if (BPF_CORE_READ(pid, level) < pid_level || (__u64)BPF_CORE_READ(upid, ns) != pid_namespace)
        return 0;
    return BPF_CORE_READ(upid, nr);
}

static __always_inline struct usage_counters read_usage(struct task_struct *task)
{
    return (struct usage_counters){task->se.sum_exec_runtime, task->maj_flt, task->min_flt};
}

static __always_inline bool is_observed(struct task_struct *task,
                                        const struct followed_thread *thread)
{
    return !thread->outside_cgroups &&
           (!settings.some_cpus || is_watched(WATCH_CPU | task->thread_info.cpu));
}

static __always_inline struct usage_counters usage_so_far(struct task_struct *task,
                                                          const struct followed_thread *thread)
{
    struct usage_counters used = thread->used, now = read_usage(task);
    if (settings.usage && thread->phase != PHASE_HELD && is_observed(task, thread)) {
        used.runtime += now.runtime - thread->usage_at_start.runtime;
        used.major_faults += now.major_faults - thread->usage_at_start.major_faults;
        used.minor_faults += now.minor_faults - thread->usage_at_start.minor_faults;
    }
    return used;
}

static __always_inline const struct call_plan *plan_of(const struct followed_thread *thread)
{
    __u64 number = (__u32)thread->number;
    barrier_var(number);
    return number < TRACER_NUMBERS ? &plans[thread->compat & 1][number] : NULL;
}
