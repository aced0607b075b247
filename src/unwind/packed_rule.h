/* A rule as the kernel's walker has it, for x86-64. BPF programs include this too.
 *
 * A key stands for one address in one epoch: a stretch of a process's life in which no code was
 * replaced. So a stale rule is never found, and never has to be removed. */
#pragma once

#include <linux/types.h>

#define RULE_BUCKET_BITS 15
#define RULES_IN_BUCKET 4

enum packed_kind {
    PACKED_NONE,
    PACKED_FROM_STACK_POINTER,
    PACKED_FROM_FRAME_POINTER,
    PACKED_FRAME_RECORD, /* no table covers it: the frame pointer leads to the caller */
    PACKED_SIGNAL,
    PACKED_ROOT,
    PACKED_NEEDS_COPY, /* only our unwinder can take this step, with every register */
};

/* The return address lies just below the CFA. */
union packed_rule {
    __u64 bits;
    struct {
        __u32 cfa_offset;
        __s16 frame_pointer_offset; /* from the CFA; 0 while it is still in its register */
        __u16 kind;
    };
};

/* `check` ties the key to the rule, so an entry that is read while it is written matches nothing.
 */
struct rule_entry {
    __u64 check;
    union packed_rule rule;
};

struct rule_bucket {
    struct rule_entry entries[RULES_IN_BUCKET];
};

static inline __attribute__((always_inline)) __u64 rule_mix(__u64 value)
{
    value = (value ^ value >> 32) * 0x9e3779b97f4a7c15ULL;
    return (value ^ value >> 29) * 0xbf58476d1ce4e5b9ULL;
}

/* A return address comes stepped back into its call, where no instruction starts. */
static inline __attribute__((always_inline)) __u64 rule_key(__u64 epoch, __u64 address)
{
    return rule_mix(epoch ^ address);
}

static inline __attribute__((always_inline)) __u32 rule_bucket_of(__u64 key)
{
    return (__u32)(key >> (64 - RULE_BUCKET_BITS));
}

static inline __attribute__((always_inline)) __u64 rule_check(__u64 key, union packed_rule rule)
{
    return key ^ rule.bits * 0x94d049bb133111ebULL;
}
