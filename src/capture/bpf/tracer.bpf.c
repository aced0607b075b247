/* Counts system calls in the kernel, and sends whole lines. Each traced task has an entry in
 * `threads` from its fork, or from the walk at attach, to its exit. Only the task itself writes to
 * its counts, so they need no atomics. */
#include "base/histogram_bucket.h"
#include "capture/bpf/items.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define CGROUP_MOST_LEVELS 24
#define MOST_MESSAGES 1024
#define SIGNAL_GROUP_EXIT 4
#define SIGNAL_WAS_QUEUED 0
#define SIGNAL_WAS_IGNORED 1
/* In place of a siginfo. */
#define SIGNAL_FROM_CURRENT_TASK 0
#define SIGNAL_FROM_KERNEL 1
#define CODE_OF_KERNEL 0x80

enum phase {
    PHASE_OUTSIDE,
    PHASE_ENTERED,
    PHASE_FOUND,   /* it was inside a call when we attached */
    PHASE_SKIPPED, /* inside a call that is not wanted */
    PHASE_HELD,    /* the workload before its exec */
};

struct thread {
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
    struct thread thread;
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
HASH_MAP(threads, __u64, struct thread, TRACER_MOST_THREADS);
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

static __always_inline struct thread *thread_at(__u64 key)
{
    struct thread_slot *slot = thread_slot_of(key);
    if (slot && slot->task == key)
        return &slot->thread;
    return bpf_map_lookup_elem(&threads, &key);
}

static __always_inline struct thread *find_thread(struct task_struct *task)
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

static __always_inline bool is_observed(struct task_struct *task, const struct thread *thread)
{
    return !thread->outside_cgroups &&
           (!settings.some_cpus || is_watched(WATCH_CPU | task->thread_info.cpu));
}

static __always_inline struct usage_counters usage_so_far(struct task_struct *task,
                                                          const struct thread *thread)
{
    struct usage_counters used = thread->used, now = read_usage(task);
    if (settings.usage && thread->phase != PHASE_HELD && is_observed(task, thread)) {
        used.runtime += now.runtime - thread->usage_at_start.runtime;
        used.major_faults += now.major_faults - thread->usage_at_start.major_faults;
        used.minor_faults += now.minor_faults - thread->usage_at_start.minor_faults;
    }
    return used;
}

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

static void describe(struct task_struct *task, const struct thread *thread, __u32 when,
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

static __always_inline void count(struct task_struct *task, struct thread *thread, __u16 outcome,
                                  __u64 duration, __u64 bytes, bool is_echo)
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

static __always_inline bool send(void *record, __u64 size)
{
    bool filling = bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.wake_bytes;
    return !bpf_ringbuf_output(&ring, record, size, filling ? 0 : BPF_RB_NO_WAKEUP);
}

static __always_inline bool send_record(struct ring_record *record)
{
    return send(record, RECORD_HEAD_BYTES + at_most(reload(&record->call.used), COPY_ROOM));
}

static struct ring_record *record_of(__u64 key)
{
    struct ring_record *record = bpf_map_lookup_elem(&records, &key);
    if (record)
        return record;
    bpf_map_update_elem(&records, &key, &blank_record, BPF_NOEXIST);
    return bpf_map_lookup_elem(&records, &key);
}

/* In the unified hierarchy, unless a version 1 hierarchy has the perf_event controller. */
static __always_inline struct cgroup *cgroup_of(struct task_struct *task)
{
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    struct cgroup *unified = BPF_CORE_READ(set, dfl_cgrp);
    if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id))
        return unified;
    __u64 offset = bpf_core_field_offset(set->subsys) +
                   bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id) * sizeof(void *);
    struct cgroup_subsys_state *state = NULL;
    bpf_probe_read_kernel(&state, sizeof state, (void *)set + offset);
    struct cgroup *own = BPF_CORE_READ(state, cgroup);
    return BPF_CORE_READ(own, root) == BPF_CORE_READ(unified, root) ? unified : own;
}

static __always_inline struct cgroup *cgroup_above(struct cgroup *cgroup)
{
    return BPF_CORE_READ(cgroup, self.parent, cgroup);
}

/* Sends a cgroup's path once, now, because it may be removed before anyone could look it up. */
__noinline int name_cgroup(__u64 address, __u64 id)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    __u64 key = WATCH_NAMED_CGROUP | id;
    __u8 present = 1;
    if (!settings.name_cgroups || bpf_map_update_elem(&watched, &key, &present, BPF_NOEXIST))
        return 0;
    struct ring_record *record = record_of(key);
    if (record && begin_piece(&record->call)) {
        record->kind = RECORD_CGROUP;
        record->call.arguments[0] = id;
        for (int level = 0; level < CGROUP_MOST_LEVELS && cgroup_above(cgroup); level++) {
            if (!add_part(&record->call, BPF_CORE_READ(cgroup, kn, name)))
                break;
            cgroup = cgroup_above(cgroup);
        }
        end_piece(&record->call, PIECE_PATH, cgroup_above(cgroup));
    }
    if (!record || !send_record(record))
        bpf_map_delete_elem(&watched, &key);
    bpf_map_delete_elem(&records, &key);
    return 0;
}

/* Sends a name the first time that it is met. 0 for a descriptor that is not open. */
__noinline int path_id_of(__u32 fd)
{
    __u64 digest = settings.paths ? descriptor_digest(fd) : 0;
    if (!digest)
        return 0;
    __u32 *known = bpf_map_lookup_elem(&path_ids, &digest);
    if (known)
        return *known;
    __u32 id = __sync_fetch_and_add(&last_path, 1) + 1;
    __u64 key = WATCH_NAMED_PATH | id;
    struct ring_record *record = record_of(key);
    if (record) {
        record->kind = RECORD_PATH;
        record->call.arguments[0] = id;
        add_descriptor(&record->call, fd);
    }
    bool is_sent = record && send_record(record);
    bpf_map_delete_elem(&records, &key);
    if (!is_sent) {
        __sync_fetch_and_add(&losses.paths, 1);
        return PATH_UNNAMED;
    }
    bpf_map_update_elem(&path_ids, &digest, &id, BPF_ANY);
    return id;
}

__noinline int is_under_chosen_cgroup(__u64 address)
{
    struct cgroup *cgroup = (struct cgroup *)address;
    for (int level = 0; level < CGROUP_MOST_LEVELS && cgroup; level++) {
        __u64 id = BPF_CORE_READ(cgroup, kn, id);
        for (int i = 0; i < TRACER_MOST_CGROUPS && settings.cgroups[i]; i++) {
            if (settings.cgroups[i] == id)
                return true;
        }
        cgroup = cgroup_above(cgroup);
    }
    return false;
}

/* A thread that has moved to another cgroup goes on under a new serial. */
static __always_inline void follow_cgroup(struct task_struct *task, struct thread *thread)
{
    if (!settings.name_cgroups && !settings.cgroups[0])
        return;
    struct cgroup *cgroup = cgroup_of(task);
    __u64 id = BPF_CORE_READ(cgroup, kn, id);
    if (id == thread->cgroup)
        return;
    if (thread->cgroup) {
        describe(task, thread, epoch, SERIAL_MOVED);
        thread->serial = __sync_fetch_and_add(&last_serial, 1) + 1;
        thread->described = thread->counted = 0;
        thread->usage_at_start = read_usage(task);
        thread->used = (struct usage_counters){0};
    }
    thread->cgroup = id;
    thread->outside_cgroups = settings.cgroups[0] && !is_under_chosen_cgroup((__u64)cgroup);
    if (!thread->outside_cgroups)
        name_cgroup((__u64)cgroup, id);
}

static __always_inline const struct call_plan *plan_of(const struct thread *thread)
{
    __u64 number = (__u32)thread->number;
    barrier_var(number);
    return number < TRACER_NUMBERS ? &plans[thread->compat & 1][number] : NULL;
}

/* Notes which call a thread is in, and says whether it is wanted. */
static __always_inline bool begin_call(struct task_struct *task, struct thread *thread, int number)
{
    thread->number = number;
    thread->compat = in_compat_call(task);
    const struct call_plan *plan = plan_of(thread);
    if (!(plan ? plan->selected : settings.others_selected))
        return false;
    follow_cgroup(task, thread);
    return is_observed(task, thread);
}

static __always_inline void begin_line(struct task_struct *task, const struct thread *thread,
                                       struct pt_regs *registers)
{
    struct ring_record *record = record_of((__u64)task);
    if (!record)
        return;
    record->entered = true;
    record->was_found = thread->phase == PHASE_HELD;
    if (!record->was_found)
        BPF_CORE_READ_INTO(&record->name, task, comm);
    begin_copy(&record->call, task, registers);
    copy_call(&record->call, plan_of(thread));
}

static __always_inline void begin_paths(struct thread *thread, struct pt_regs *registers)
{
    const struct call_plan *plan = plan_of(thread);
    __u64 arguments[COPY_ARGUMENTS];
    if (!plan || !plan->paths.has_first)
        return;
    read_arguments(registers, thread->compat, arguments);
    thread->paths[0] = path_id_of(arguments[0]);
    if (plan->paths.second)
        thread->paths[1] = path_id_of(plan->paths.second == 1 ? arguments[1] : arguments[2]);
    thread->call_arguments[0] = arguments[0];
    thread->call_arguments[1] = arguments[1];
}

/* The sum of the lengths in an array of mmsghdr. */
__noinline int message_bytes(__u64 address, __u64 count, __u64 word, __u64 *sum)
{
    for (__u64 i = 0; settings.paths && sum && i < MOST_MESSAGES && i < count; i++) {
        __u32 length = 0;
        bpf_probe_read_user(&length, sizeof length,
                            (void *)address + message_length_offset(i, word));
        *sum += length;
    }
    return 0;
}

/* Gives the bytes that the call has moved. */
static __always_inline __u64 end_paths(struct thread *thread, long result)
{
    const struct call_plan *plan = plan_of(thread);
    if (!plan)
        return 0;
    if (plan->paths.late == 1)
        thread->paths[0] = path_id_of(thread->call_arguments[0]);
    if (result < 0)
        return 0;
    if (plan->paths.late == 1 + COPY_RESULT)
        thread->paths[0] = path_id_of(result);
    __u64 bytes = plan->paths.moves == MOVES_BYTES ? result : 0;
    if (plan->paths.moves == MOVES_MESSAGES)
        message_bytes(thread->call_arguments[1], result, thread->compat ? 4 : 8, &bytes);
    return bytes;
}

static __always_inline void end_line(struct task_struct *task, const struct thread *thread,
                                     bool exited, long result, __u64 now)
{
    struct ring_record *record = record_of((__u64)task);
    bool entered = thread->phase == PHASE_ENTERED;
    if (!record || (entered && !record->entered)) {
        __sync_fetch_and_add(&losses.lines, 1);
        return;
    }
    if (!entered) {
        record->call.used = record->was_found ? record->call.used : 0;
        BPF_CORE_READ_INTO(&record->name, task, comm);
    }
    record->entered = entered;
    record->call.exited = exited;
    record->call.compat = thread->compat;
    record->number = thread->number;
    record->identity = thread->identity;
    record->pid = thread->pid;
    record->tid = thread->tid;
    record->start = thread->start;
    record->end = now;
    record->call.result = result;
    if (entered && exited)
        copy_call(&record->call, plan_of(thread));
    if (!send_record(record))
        __sync_fetch_and_add(&losses.lines, 1);
    record->was_found = false;
}

static __always_inline void end_call(struct task_struct *task, struct thread *thread, bool exited,
                                     long result, __u64 now)
{
    bool entered = thread->phase == PHASE_ENTERED;
    __u64 duration = now - thread->start;
    __u16 error = result < 0 && result >= -LARGEST_ERRNO ? -result : 0;
    bool passes = duration >= settings.shortest && (error || !settings.failures_only);
    if (settings.counts && (passes || settings.lines)) {
        __u16 outcome = entered && exited ? error : OUTCOME_UNFINISHED + entered + exited;
        __u64 bytes = settings.paths && entered && exited ? end_paths(thread, result) : 0;
        count(task, thread, outcome, duration, bytes, false);
        if (settings.paths && thread->paths[1])
            count(task, thread, outcome, duration, bytes, true);
    }
    if (settings.paths)
        thread->paths[0] = thread->paths[1] = 0;
    if (settings.lines && passes)
        end_line(task, thread, exited, result, now);
    thread->phase = PHASE_OUTSIDE;
}

static __always_inline void end_thread(struct task_struct *task, struct thread *thread)
{
    if (thread->phase == PHASE_ENTERED || thread->phase == PHASE_FOUND)
        end_call(task, thread, false, 0, bpf_ktime_get_ns());
    describe(task, thread, epoch, SERIAL_ENDED);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *registers, long number)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_at(bpf_get_current_task());
    if (!thread || stopped)
        return 0;
    /* The trace begins inside the workload's exec, whose arguments are worth having. */
    if (thread->phase == PHASE_HELD) {
        const struct call_plan *plan =
            settings.lines && begin_call(task, thread, number) ? plan_of(thread) : NULL;
        if (plan && plan->is_exec)
            begin_line(task, thread, registers);
        return 0;
    }
    if (!begin_call(task, thread, number)) {
        thread->phase = PHASE_SKIPPED;
        return 0;
    }
    if (settings.lines)
        begin_line(task, thread, registers);
    if (settings.paths)
        begin_paths(thread, registers);
    thread->phase = PHASE_ENTERED;
    thread->start = bpf_ktime_get_ns();
    return 0;
}

static __always_inline bool is_being_killed(struct task_struct *task, long result)
{
    return (result == -EINTR || (result <= -ERESTART_FIRST && result >= -ERESTART_LAST)) &&
           task->pending.signal.sig[0] & SIGKILL_BIT;
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_exit, struct pt_regs *registers, long result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread *thread = thread_at(bpf_get_current_task());
    if (!thread || thread->phase == PHASE_HELD || stopped)
        return 0;
    if (thread->phase == PHASE_SKIPPED) {
        thread->phase = PHASE_OUTSIDE;
        return 0;
    }
    __u64 now = bpf_ktime_get_ns();
    if (thread->phase == PHASE_OUTSIDE) {
        int number = call_number(registers);
        if (number < 0 || !begin_call(task, thread, number))
            return 0;
        thread->start = now;
    } else if (is_being_killed(task, result)) {
        return 0;
    }
    if (thread->compat)
        result = narrow_result(result);
    end_call(task, thread, true, result, now);
    return 0;
}

/* Starts to follow a task, if it is `wanted` or the loader watches it. */
static __always_inline struct thread *adopt(struct task_struct *task, bool wanted)
{
    __u64 key = address_of(task);
    struct thread first = {.pid = visible_id(task->group_leader), .tid = visible_id(task)};
    if (!first.tid || is_watched(WATCH_IGNORED | first.pid))
        return NULL;
    if (!wanted && !is_watched(WATCH_PROCESS | first.pid) && !is_watched(WATCH_THREAD | first.tid))
        return NULL;
    first.serial = first.identity = __sync_fetch_and_add(&last_serial, 1) + 1;
    first.usage_at_start = read_usage(task);
    if (bpf_map_update_elem(&threads, &key, &first, BPF_NOEXIST)) {
        if (!find_thread(task))
            __sync_fetch_and_add(&losses.threads, 1);
        return NULL;
    }
    __sync_fetch_and_add(&live_threads, 1);
    struct thread_slot *slot = thread_slot_of(key);
    if (slot && !__sync_val_compare_and_swap(&slot->task, 0, 1)) {
        slot->thread = first;
        __sync_lock_test_and_set(&slot->task, key);
    }
    struct thread *thread = find_thread(task);
    if (thread)
        follow_cgroup(task, thread);
    return thread;
}

static __always_inline void forget(struct task_struct *task)
{
    __u64 key = address_of(task);
    struct thread_slot *slot = thread_slot_of(key);
    if (slot && slot->task == key)
        slot->task = 0;
    if (settings.lines)
        bpf_map_delete_elem(&records, &key);
    if (!bpf_map_delete_elem(&threads, &key))
        __sync_fetch_and_add(&live_threads, -1);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(on_fork, struct task_struct *parent, struct task_struct *child)
{
    if (pid_namespace && !stopped && (settings.everything || settings.inherit))
        adopt(child, settings.everything || find_thread(parent));
    return 0;
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec, struct task_struct *task, int old_tid, struct linux_binprm *program)
{
    struct thread *thread = find_thread(task);
    if (!thread)
        return 0;
    thread->tid = thread->pid;
    if (thread->phase == PHASE_HELD) {
        thread->phase = PHASE_OUTSIDE;
        thread->usage_at_start = read_usage(task);
    }
    struct ring_record *record = settings.lines ? record_of((__u64)task) : NULL;
    const struct call_plan *plan = plan_of(thread);
    if (record && plan && plan->selected && plan->is_exec)
        copy_after_exec(&record->call, plan, task, program);
    return 0;
}

static __always_inline void report_signal(struct task_struct *task, int signal, const void *info)
{
    struct thread *thread = find_thread(task);
    if (!thread || thread->phase == PHASE_HELD || stopped || !is_observed(task, thread))
        return;
    struct signal_record record = {RECORD_SIGNAL, thread->identity,   thread->pid,
                                   thread->tid,   bpf_ktime_get_ns(), .info.signal = signal};
    BPF_CORE_READ_INTO(&record.name, task, comm);
    if ((__u64)info == SIGNAL_FROM_KERNEL) {
        record.info.code = CODE_OF_KERNEL;
    } else if ((__u64)info == SIGNAL_FROM_CURRENT_TASK) {
        struct task_struct *sender = (struct task_struct *)bpf_get_current_task();
        record.info.pid = visible_id(BPF_CORE_READ(sender, group_leader));
        record.info.uid = BPF_CORE_READ(sender, cred, uid.val);
    } else {
        bpf_probe_read_kernel(&record.info, sizeof record.info, info);
    }
    if (!send(&record, sizeof record))
        __sync_fetch_and_add(&losses.lines, 1);
}

/* These two are loaded only when signals get lines. Every thread of a dying process takes a SIGKILL
 * here, whichever signal it was. */
SEC("raw_tp/signal_deliver")
int BPF_PROG(on_signal_taken, int signal, const void *info)
{
    if (signal != SIGKILL)
        report_signal(bpf_get_current_task_btf(), signal, info);
    return 0;
}

/* A signal that is ignored, or kills outright, has its whole effect as it is sent. */
SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal_sent, int signal, void *info, struct task_struct *task, int group, int fate)
{
    bool is_dying = task->signal->flags & SIGNAL_GROUP_EXIT;
    if (is_dying ? fate == SIGNAL_WAS_QUEUED && task->signal->group_exit_code == signal
                 : fate == SIGNAL_WAS_IGNORED) {
        /* The verifier lets no program compare a typed pointer with a number. */
        bpf_probe_read_kernel(&info, sizeof info, &ctx[1]);
        report_signal(task, signal, info);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct *task)
{
    struct thread *thread = find_thread(task);
    if (thread && !stopped) {
        /* The kernel's counter lags by up to a tick, which is all the life of a short thread. */
        __u64 counted = task->se.sum_exec_runtime;
        __u64 real = thread->runtime_at_switch + bpf_ktime_get_ns() - thread->switched_in;
        if (thread->switched_in && real > counted && is_observed(task, thread))
            thread->used.runtime += real - counted;
        end_thread(task, thread);
        forget(task);
    }
    return 0;
}

/* Loaded only when usage counts. */
SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *task, struct task_struct *next)
{
    struct thread *thread = find_thread(next);
    if (thread) {
        thread->switched_in = bpf_ktime_get_ns();
        thread->runtime_at_switch = next->se.sum_exec_runtime;
    }
    thread = find_thread(task);
    if (thread && !stopped) {
        thread->used = usage_so_far(task, thread);
        thread->usage_at_start = read_usage(task);
        /* Inside a call, the serial must stay that of its entry. */
        if (thread->phase != PHASE_ENTERED)
            follow_cgroup(task, thread);
    }
    return 0;
}

static __always_inline void attach_to(struct task_struct *task)
{
    if (!pid_namespace) {
        struct task_struct *loader = (struct task_struct *)bpf_get_current_task();
        struct pid *own = BPF_CORE_READ(loader, thread_pid);
        pid_level = BPF_CORE_READ(own, level);
        struct upid *upid = upid_at(own, pid_level);
        pid_namespace = (__u64)BPF_CORE_READ(upid, ns);
    }
    struct thread *thread = adopt(task, settings.everything);
    if (!thread)
        return;
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
    if (*(volatile unsigned *)&task->flags & PF_EXITING) {
        forget(task);
    } else if (thread->tid == settings.held_pid) {
        thread->phase = PHASE_HELD;
    } else if (task->__state && !(task->flags & PF_KTHREAD) && is_inside_call(registers) &&
               thread->phase == PHASE_OUTSIDE && begin_call(task, thread, call_number(registers))) {
        thread->start = bpf_ktime_get_ns();
        thread->phase = PHASE_FOUND;
    }
}

/* Runs in the loader, for each task of its pid namespace. */
SEC("iter/task")
int walk_tasks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task)
        return 0;
    struct thread *thread = find_thread(task);
    if (walk_purpose == WALK_ATTACH && !thread)
        attach_to(task);
    else if (walk_purpose == WALK_DESCRIBE && thread)
        describe(task, thread, epoch, SERIAL_RUNS);
    else if (walk_purpose == WALK_FINISH && thread)
        end_thread(task, thread);
    return 0;
}
