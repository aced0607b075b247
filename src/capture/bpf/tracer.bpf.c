/* Counts system calls in the kernel, and sends whole lines. Each traced task has an entry in
 * `threads` from its fork, or from the walk at attach, to its exit. */
#include "capture/bpf/tracer_cgroups.h"
#include "capture/bpf/tracer_paths.h"
#include "capture/bpf/tracer_signals.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

/* Notes which call a thread is in, and says whether it is wanted. */
static __always_inline bool begin_call(struct task_struct *task, struct followed_thread *thread,
                                       int number)
{
    thread->number = number;
    thread->compat = in_compat_call(task);
    const struct call_plan *plan = plan_of(thread);
    if (!(plan ? plan->selected : settings.others_selected))
        return false;
    follow_cgroup(task, thread);
    return is_observed(task, thread);
}

static __always_inline void end_call(struct task_struct *task, struct followed_thread *thread,
                                     bool exited, long result, __u64 now)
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

static __always_inline void end_thread(struct task_struct *task, struct followed_thread *thread)
{
    if (thread->phase == PHASE_ENTERED || thread->phase == PHASE_FOUND)
        end_call(task, thread, false, 0, bpf_ktime_get_ns());
    describe(task, thread, epoch, SERIAL_ENDED);
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter, struct pt_regs *registers, long number)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct followed_thread *thread = thread_at(bpf_get_current_task());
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
    struct followed_thread *thread = thread_at(bpf_get_current_task());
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
static __always_inline struct followed_thread *adopt(struct task_struct *task, bool wanted)
{
    __u64 key = address_of(task);
    struct followed_thread first = {.pid = visible_id(task->group_leader), .tid = visible_id(task)};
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
    struct followed_thread *thread = find_thread(task);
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
    struct followed_thread *thread = find_thread(task);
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

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_task_exit, struct task_struct *task)
{
    struct followed_thread *thread = find_thread(task);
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
    struct followed_thread *thread = find_thread(next);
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
    struct followed_thread *thread = adopt(task, settings.everything);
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
    struct followed_thread *thread = find_thread(task);
    if (walk_purpose == WALK_ATTACH && !thread)
        attach_to(task);
    else if (walk_purpose == WALK_DESCRIBE && thread)
        describe(task, thread, epoch, SERIAL_RUNS);
    else if (walk_purpose == WALK_FINISH && thread)
        end_thread(task, thread);
    return 0;
}
