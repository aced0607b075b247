/* A process's epoch changes whenever code may have taken the place of other code in it. Rules are
 * kept by epoch, so none outlives its code. */
#pragma once

#include "capture/bpf/kernel.h"
#include "unwind/packed_rule.h"

/* Processes that share a slot only make each other learn again. */
#define EPOCH_SLOTS 16384
#define SYSCALL_MMAP 9
#define PROT_EXEC 0x4
#define MAP_FIXED 0x10

static struct epoch_slot {
    __u32 generation, code_pages;
} epoch_slots[EPOCH_SLOTS];

/* An exec or a fork makes an address space with a new id. */
static __always_inline __u64 epoch_of(struct mm_struct *mm)
{
    __u64 id = mm->context.ctx_id;
    return rule_mix(rule_mix(id) + epoch_slots[id % EPOCH_SLOTS].generation);
}

/* Every change to a process's mappings is a write to their tree, and no other tracepoint sees them
 * all without slowing each system call on the machine. New code is mapped as such, or is put over
 * something, or follows an unmapping that has lowered the count of pages with code. */
SEC("raw_tp/ma_write")
int on_mappings_changed(void *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct mm_struct *mm = task->mm;
    if (!mm)
        return 0;
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
    struct epoch_slot *slot = &epoch_slots[mm->context.ctx_id % EPOCH_SLOTS];
    __u32 code_pages = mm->exec_vm;
    if (slot->code_pages != code_pages ||
        (call_number(registers) == SYSCALL_MMAP &&
         (registers->dx & PROT_EXEC || registers->r10 & MAP_FIXED))) {
        slot->code_pages = code_pages;
        __sync_fetch_and_add(&slot->generation, 1);
    }
    return 0;
}
