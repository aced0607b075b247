/* Puts lines and names together, and sends them through the ring. */
#pragma once

#include "capture/bpf/tracer_threads.h"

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

static __always_inline void begin_line(struct task_struct *task,
                                       const struct followed_thread *thread,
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

static __always_inline void end_line(struct task_struct *task, const struct followed_thread *thread,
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
