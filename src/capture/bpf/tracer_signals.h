/* The programs that send a line for each signal. */
#pragma once

#include "capture/bpf/tracer_records.h"

#define SIGNAL_GROUP_EXIT 4
#define SIGNAL_WAS_QUEUED 0
#define SIGNAL_WAS_IGNORED 1
/* In place of a siginfo. */
#define SIGNAL_FROM_CURRENT_TASK 0
#define SIGNAL_FROM_KERNEL 1
#define CODE_OF_KERNEL 0x80

static __always_inline void report_signal(struct task_struct *task, int signal, const void *info)
{
    struct followed_thread *thread = find_thread(task);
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
