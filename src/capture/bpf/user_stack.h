/* Walks a user stack on x86-64, by the rules that our unwinder has taught, and sends the chain.
 * Without a rule it sends the used part of the stack. */
#pragma once

#include "capture/bpf/desks.h"
#include "capture/bpf/epoch.h"
#include "capture/bpf/heap_frames.h"

#define USER_CODE_64 0x33
#define NOTHING_READ (~(__u64)0)
#define PAGE_MASK (~(__u64)(WALK_PAGE_SIZE - 1))
/* Where the kernel saves the interrupted registers, from the stack pointer of a signal's return. */
#define SIGNAL_FRAME_POINTER (40 + 10 * WORD)
#define SIGNAL_STACK_POINTER (40 + 15 * WORD)
#define SIGNAL_INSTRUCTION (40 + 16 * WORD)
/* A copy starts at the leaf, where every register is known, unless the walk has come this far. */
#define WORTH_KEEPING (16 << 10)
#define LARGEST_COPY (2 << 20)
/* Of a stack whose top is not known, such as a coroutine's. */
#define LARGEST_BLIND_COPY (64 << 10)

enum {
    REGISTER_BP = 4,
    REGISTER_IP = 16,
    REGISTER_SP = 19
};

struct job {
    void *context;
    struct desk *desk;
};

/* A read costs much the same whatever its size, so it takes the rest of the page, where the callers
 * lie. A page that is not in memory stays so. */
static __always_inline bool read_word(struct desk *desk, __u64 address, __u64 *word)
{
    if (address % WORD)
        return false;
    if ((address ^ desk->walk.read_from) & PAGE_MASK || address < desk->walk.read_from) {
        desk->walk.read_from = NOTHING_READ;
        __u64 size = WALK_PAGE_SIZE - (address & (WALK_PAGE_SIZE - WORD));
        if (bpf_probe_read_user(desk->page, size, (void *)address))
            return false;
        desk->walk.read_from = address;
    }
    *word = *(__u64 *)(desk->page + ((address - desk->walk.read_from) & (WALK_PAGE_SIZE - WORD)));
    return true;
}

static __always_inline union packed_rule find_rule(__u64 epoch, __u64 address)
{
    __u64 key = rule_key(epoch, address);
    __u32 index = rule_bucket_of(key);
    const volatile struct rule_bucket *bucket = bpf_map_lookup_elem(&rules, &index);
    for (int i = 0; bucket && i < RULES_IN_BUCKET; i++) {
        union packed_rule rule = {bucket->entries[i].rule.bits};
        if (bucket->entries[i].check == rule_check(key, rule))
            return rule;
    }
    return (union packed_rule){0};
}

/* Notes the present frame and moves to its caller. Whatever is in doubt is left to our unwinder, so
 * a chain that ends here has had a rule for each of its addresses. */
static long step(__u32 index, struct job *job)
{
    struct desk *desk = job->desk;
    __u64 ip = desk->walk.ip, sp = desk->walk.sp, fp = desk->walk.fp;
    union packed_rule rule = find_rule(desk->walk.epoch, ip - desk->walk.is_in_call);
    desk->walk.needs_registers = rule.kind == PACKED_NEEDS_COPY;
    if (rule.kind == PACKED_NONE || rule.kind == PACKED_NEEDS_COPY)
        return 1;
    if (index >= WALK_MOST_FRAMES) {
        desk->head.end = CHAIN_TOO_DEEP;
        return 1;
    }
    /* A reader steps back from every frame but the first, also from one that a signal interrupted.
     */
    desk->frames[index & (WALK_MOST_FRAMES - 1)] = ip + (index && !desk->walk.is_in_call);
    desk->places.offsets[index & (WALK_MOST_FRAMES - 1)] = sp - desk->head.user_sp;
    __u64 cfa = rule.kind == PACKED_FRAME_RECORD
                    ? fp + 2 * WORD
                    : (rule.kind == PACKED_FROM_FRAME_POINTER ? fp : sp) + rule.cfa_offset;
    __u64 fp_slot = rule.kind == PACKED_FRAME_RECORD ? fp
                    : rule.frame_pointer_offset      ? cfa + rule.frame_pointer_offset
                                                     : 0;
    __u64 ip_slot = cfa - WORD;
    if (rule.kind == PACKED_SIGNAL) {
        fp_slot = sp + SIGNAL_FRAME_POINTER;
        ip_slot = sp + SIGNAL_INSTRUCTION;
        if (!read_word(desk, sp + SIGNAL_STACK_POINTER, &cfa))
            return 1;
    } else if (rule.kind != PACKED_ROOT &&
               (cfa <= sp || (rule.kind == PACKED_FRAME_RECORD && fp < sp))) {
        return 1;
    }
    /* A slot below the stack pointer has been popped, so the register has the caller's value. */
    if (rule.kind != PACKED_ROOT &&
        ((fp_slot >= sp && !read_word(desk, fp_slot, &fp)) || !read_word(desk, ip_slot, &ip)))
        return 1;
    /* Some runtimes mark their first frame by a return address of 0. */
    bool is_root = rule.kind == PACKED_ROOT ||
                   (!ip && desk->walk.is_in_call && rule.kind <= PACKED_FROM_FRAME_POINTER);
    if (!ip && !is_root)
        return 1;
    desk->head.count = index + 1;
    desk->walk.ip = ip;
    desk->walk.sp = cfa;
    desk->walk.fp = fp;
    desk->walk.is_in_call = rule.kind != PACKED_SIGNAL;
    if (is_root)
        desk->head.end = CHAIN_WHOLE;
    return stop_if(is_root);
}

static long send_page(__u32 index, struct job *job)
{
    struct desk *desk = job->desk;
    __u64 page = (desk->walk.sp & PAGE_MASK) + (__u64)index * WALK_PAGE_SIZE;
    __u64 from = index ? page : desk->walk.sp;
    if (from >= desk->walk.copy_end)
        return 1;
    __u64 size = (desk->walk.copy_end - page < WALK_PAGE_SIZE ? desk->walk.copy_end
                                                              : page + WALK_PAGE_SIZE) -
                 from;
    barrier_var(size);
    if (size > WALK_PAGE_SIZE)
        return 1;
    if (bpf_probe_read_user(desk->page, size, (void *)from))
        return stop_if(desk->walk.stops_at_hole);
    desk->page_head = (struct page_head){MESSAGE_PAGE, !desk->tail.pages, desk->head.desk, size,
                                         from - desk->walk.sp};
    struct cpu_counts *here = counts_here();
    if (!here || !send(job->context, &desk->page_head, sizeof desk->page_head + size)) {
        desk->head.end = CHAIN_NO_ROOM;
        return 1;
    }
    __sync_fetch_and_add(&here->copied, size);
    desk->tail.pages++;
    desk->tail.size = from + size - desk->walk.sp;
    return 0;
}

/* The main thread's stack ends at the program's arguments, and another's at its thread block. */
static __always_inline void find_copy_end(struct desk *desk, struct task_struct *task)
{
    __u64 sp = desk->walk.sp, to_block = task->thread.fsbase - sp,
          to_arguments = task->mm->start_stack - sp;
    __u64 size = to_block < to_arguments ? to_block : to_arguments;
    desk->walk.stops_at_hole = size > LARGEST_COPY;
    desk->walk.copy_end = sp + (size > LARGEST_COPY ? LARGEST_BLIND_COPY : size + WORD);
}

static __always_inline void send_copy(struct job *job, struct task_struct *task,
                                      struct pt_regs *registers)
{
    struct desk *desk = job->desk;
    struct copy_tail *tail = &desk->tail;
    __u32 walked = desk->head.count;
    bpf_probe_read_kernel(tail->registers, sizeof tail->registers, registers);
    tail->is_partial = !desk->walk.needs_registers && !desk->head.has_heap_frames &&
                       desk->walk.sp - desk->head.user_sp >= WORTH_KEEPING;
    if (tail->is_partial) {
        tail->registers[REGISTER_IP] = desk->walk.ip;
        tail->registers[REGISTER_SP] = desk->walk.sp;
        tail->registers[REGISTER_BP] = desk->walk.fp;
    } else {
        desk->walk.sp = desk->head.user_sp;
        desk->head.count = desk->walk.is_in_call = 0;
    }
    tail->epoch = desk->walk.epoch;
    tail->is_in_call = desk->walk.is_in_call;
    tail->size = tail->pages = 0;
    find_copy_end(desk, task);
    /* Copies leave room in the ring, so that no sample is lost for them. */
    struct cpu_counts *here = counts_here();
    if (here &&
        here->copied - here->drained + desk->walk.copy_end - desk->walk.sp <= settings.copy_budget)
        bpf_loop(LARGEST_COPY / WALK_PAGE_SIZE + 2, send_page, job, 0);
    else
        desk->head.end = CHAIN_NO_ROOM;
    if (desk->head.end == CHAIN_NO_ROOM) {
        desk->head.count = walked ?: 1;
        desk->frames[0] = desk->head.user_ip;
        desk->places.offsets[0] = 0;
    }
}

static __always_inline void send_chain(struct job *job)
{
    struct desk *desk = job->desk;
    __u64 count = desk->head.count, size = sizeof desk->head;
    barrier_var(count);
    if (count > WALK_MOST_FRAMES)
        return;
    if (desk->head.end == CHAIN_COPIED) {
        bpf_probe_read_kernel(&desk->frames[count], sizeof desk->tail, &desk->tail);
        size += sizeof desk->tail;
    } else if (desk->head.has_heap_frames) {
        desk->places.kind = MESSAGE_PLACES;
        desk->places.desk = desk->head.desk;
        desk->head.has_heap_frames =
            send(job->context, &desk->places, (1 + count) * sizeof *desk->places.offsets);
    }
    send(job->context, &desk->head, size + count * WORD);
}

static __always_inline void walk(void *context, struct task_struct *task)
{
    struct pt_regs *registers = (struct pt_regs *)bpf_task_pt_regs(task);
    struct chain_head head = {
        .kind = MESSAGE_CHAIN, .user_ip = registers->ip, .user_sp = registers->sp};
    bool has_user_stack = task->mm && !(task->flags & PF_KTHREAD) && head.user_ip;
    __u32 number = 0;
    struct desk *desk = has_user_stack ? take_desk(&number) : NULL;
    if (!desk) {
        head.end = has_user_stack ? CHAIN_NO_DESK : CHAIN_WHOLE;
        send(context, &head, sizeof head);
        return;
    }
    struct job job = {context, desk};
    head.desk = number;
    head.end = CHAIN_COPIED;
    desk->head = head;
    desk->walk = (typeof(desk->walk)){.ip = head.user_ip,
                                      .sp = head.user_sp,
                                      .fp = registers->bp,
                                      .epoch = epoch_of(task->mm),
                                      .read_from = NOTHING_READ};
    if ((__u16)registers->cs == USER_CODE_64) {
        desk->head.has_heap_frames = send_heap_frames(context, desk, task);
        bpf_loop(WALK_MOST_FRAMES + 1, step, &job, 0);
    }
    if (desk->head.end == CHAIN_COPIED)
        send_copy(&job, task, registers);
    send_chain(&job);
    desk->is_taken = 0;
}
