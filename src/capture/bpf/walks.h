/* What walker.bpf.c and its sampler both know. Each message is the raw data of a sample in the ring
 * of the CPU that sent it, so it lies in order among the samples that it belongs to. */
#pragma once

#include "capture/bpf/shared.h"

#define WALK_MOST_FRAMES 4096
#define WALK_PAGE_SIZE 4096
/* The words of x86-64's pt_regs. */
#define WALK_REGISTERS 21
#define WAKE_MOST_FRAMES 40

/* A walk may be interrupted by another, or preempted, so each takes a desk of its own. */
#define DESKS_PER_CPU 2
#define SPARE_DESKS 62

enum wake_kind {
    WAKE_WAKING,
    WAKE_WAKEUP,
    WAKE_WAKEUP_NEW,
    WAKE_KINDS,
};

/* Fixed before loading. */
struct walker_settings {
    __u64 copy_budget; /* bytes of copies that may wait in one CPU's ring */
    __u32 desks;
    __u8 everything;  /* the target is every task */
    __u8 walks_calls; /* for the calls in `plans` */
    __u8 wake_has_stack[WAKE_KINDS];
};

/* For each CPU. The sampler writes `drained`, and the programs the rest. */
struct cpu_counts {
    __u64 copied, unsent, drained;
    __u64 last_member; /* the id, plus 1, of the task that was last found in the target */
    __u64 padding[4];
};

enum message_kind {
    MESSAGE_CHAIN,
    MESSAGE_PAGE,
    MESSAGE_WAKE,
    MESSAGE_CONTENTS,    /* a struct ring_record */
    MESSAGE_COMMAND,     /* a struct page_head, then the words of a program that has just started */
    MESSAGE_HEAP_FRAMES, /* the result of a struct heap_walk */
    MESSAGE_CODE,        /* a struct code_description */
    MESSAGE_PLACES,      /* a struct frame_places */
};

enum chain_end {
    CHAIN_WHOLE,
    CHAIN_TOO_DEEP,
    CHAIN_COPIED,  /* the pages since this desk's last chain, and `registers`, go on from here */
    CHAIN_NO_ROOM, /* for those pages */
    CHAIN_NO_DESK,
};

struct chain_head {
    __u8 kind, end;
    __u16 desk;
    __u16 count;
    __u16 has_heap_frames;  /* they came before it from this desk, and its places too unless it is
                               copied */
    __u64 user_ip, user_sp; /* with which the task entered the kernel */
};

/* The stack pointer of each of a chain's frames, less `user_sp`. */
struct frame_places {
    __u8 kind, padding;
    __u16 desk;
    __u32 offsets[WALK_MOST_FRAMES];
};

/* After the frames of a chain that is CHAIN_COPIED. */
struct copy_tail {
    __u64 epoch, size;
    __u32 pages; /* that were sent */
    __u8 is_in_call;
    __u8 is_partial; /* only the instruction, stack and frame pointers are known */
    __u64 registers[WALK_REGISTERS];
};

struct page_head {
    __u8 kind, is_first;
    __u16 desk;
    __u32 size;
    __u64 offset; /* from the stack pointer */
};

/* A wake-up of one of the target's tasks by something else. The ids are the kernel's own. */
struct wake_message {
    __u8 kind, wake;
    __u16 count;
    __s32 waker, woken, priority, cpu;
    char name[16], waker_name[16];
    __u64 frames[WAKE_MOST_FRAMES];
};
