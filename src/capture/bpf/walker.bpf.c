/* The programs that add to the kernel's samples: the user stack at an event, what a system call's
 * arguments point at, a new program's words, and wake-ups by strangers. The event's own sample is
 * the kernel's business, and no program here holds one back. */
#include "capture/bpf/membership.h"
#include "capture/bpf/user_stack.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

#define KEEP_SAMPLE 1
/* This program, and the two functions that call it for a tracepoint. */
#define OWN_FRAMES 3

__u32 is_enabled;
struct call_plan plans[2][TRACER_NUMBERS];

/* A program on a tracepoint or a probe runs for every task on the machine. A task that has since
 * left the target, or another with its id, costs only needless walks. */
static __always_inline bool is_observed(struct task_struct *task)
{
    struct cpu_counts *here = is_enabled ? counts_here() : NULL;
    if (!here || settings.everything)
        return here;
    __u64 name = (__u64)task->pid + 1;
    if (here->last_member != name && !is_member(task))
        return false;
    here->last_member = name;
    return true;
}

static __always_inline int walk_member(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (is_observed(task))
        walk(context, task);
    return KEEP_SAMPLE;
}

/* Nothing is kept from the entry, so the exit takes every input to have been missed there. */
static __always_inline void send_contents(__u64 *context, struct task_struct *task,
                                          const struct call_plan *plan, __u32 number, bool is_exit)
{
    __u32 desk_number;
    struct desk *desk = plan->copies ? take_desk(&desk_number) : NULL;
    if (!desk)
        return;
    struct ring_record *record = &desk->call;
    struct call_copy *copy = &record->call;
    record->kind = MESSAGE_CONTENTS;
    record->number = number;
    begin_copy(copy, task, (struct pt_regs *)bpf_task_pt_regs(task));
    if (is_exit) {
        copy->exited = true;
        copy->missed = ~0;
        copy->result = copy->compat ? narrow_result(context[2]) : context[2];
    }
    copy_call(copy, plan);
    __u64 used = at_most(reload(&copy->used), COPY_ROOM);
    if (used)
        send(context, record, RECORD_HEAD_BYTES + used);
    desk->is_taken = 0;
}

/* NULL for a number beyond the usual ones. */
static __always_inline const struct call_plan *plan_for(struct task_struct *task, __u64 number)
{
    barrier_var(number);
    if (number >= TRACER_NUMBERS)
        return NULL;
    return in_compat_call(task) ? &plans[1][number] : &plans[0][number];
}

SEC("perf_event")
int on_overflow(void *context)
{
    walk(context, bpf_get_current_task_btf());
    return KEEP_SAMPLE;
}

SEC("tracepoint")
int on_tracepoint(void *context)
{
    return walk_member(context);
}

/* For a trace's raw_syscalls:sys_enter, whose filter would come too late to save the walk. */
SEC("tracepoint")
int on_call_entry(__u64 *record)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 number = record[1];
    const struct call_plan *plan = plan_for(task, number);
    if ((plan && !plan->selected) || !is_observed(task))
        return KEEP_SAMPLE;
    if (copying.is_enabled && plan)
        send_contents(record, task, plan, number, false);
    if (settings.walks_calls)
        walk(record, task);
    return KEEP_SAMPLE;
}

SEC("tracepoint")
int on_call_exit(__u64 *record)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u64 number = record[1];
    const struct call_plan *plan = plan_for(task, number);
    if (plan && plan->selected && is_observed(task))
        send_contents(record, task, plan, number, true);
    return KEEP_SAMPLE;
}

SEC("kprobe")
int on_probe(void *context)
{
    return walk_member(context);
}

SEC("raw_tp")
int after_tracepoint(void *context)
{
    return walk_member(context);
}

SEC("raw_tp/sched_process_exec")
int on_exec(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 number;
    struct desk *desk = is_member(task) ? take_desk(&number) : NULL;
    if (!desk)
        return 0;
    __u64 size = task->mm->arg_end - task->mm->arg_start;
    barrier_var(size);
    if (size > WALK_PAGE_SIZE)
        size = WALK_PAGE_SIZE;
    desk->page_head = (struct page_head){MESSAGE_COMMAND, .size = size};
    if (!bpf_probe_read_user(desk->page, size, (void *)task->mm->arg_start))
        send(context, &desk->page_head, sizeof desk->page_head + size);
    desk->is_taken = 0;
    return 0;
}

/* A task's own events do not see the wake-ups that others make, on every kernel. */
static __always_inline int report_wake(struct bpf_raw_tracepoint_args *context, enum wake_kind wake)
{
    struct task_struct *woken = (void *)context->args[0], *waker = bpf_get_current_task_btf();
    if (!is_enabled || !is_member(woken) || is_member(waker))
        return 0;
    struct wake_message message = {.kind = MESSAGE_WAKE,
                                   .wake = wake,
                                   .waker = waker->pid,
                                   .woken = BPF_CORE_READ(woken, pid),
                                   .priority = BPF_CORE_READ(woken, prio),
                                   .cpu = BPF_CORE_READ(woken, thread_info.cpu)};
    BPF_CORE_READ_INTO(&message.name, woken, comm);
    BPF_CORE_READ_INTO(&message.waker_name, waker, comm);
    long size = settings.wake_has_stack[wake]
                    ? bpf_get_stack(context, message.frames, sizeof message.frames, OWN_FRAMES)
                    : 0;
    if (size < 0 || size > (long)sizeof message.frames)
        size = 0;
    message.count = (__u64)size / WORD;
    send(context, &message, __builtin_offsetof(struct wake_message, frames) + size);
    return 0;
}

SEC("raw_tp")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
    return report_wake(context, WAKE_WAKING);
}

SEC("raw_tp")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
    return report_wake(context, WAKE_WAKEUP);
}

SEC("raw_tp")
int on_wakeup_new(struct bpf_raw_tracepoint_args *context)
{
    return report_wake(context, WAKE_WAKEUP_NEW);
}
