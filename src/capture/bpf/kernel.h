/* The few kernel types that the programs read, and all that depends on the architecture. libbpf
 * moves each field to where the running kernel has it. */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include <stdbool.h>

#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000
#define SIGKILL_BIT (1 << 8)
#define SIGKILL 9
#define EINTR 4
#define ENOSPC 28
#define ENOSYS 38
#define ERESTART_FIRST 512
#define ERESTART_LAST 516
#define LARGEST_ERRNO 4095

enum perf_event_state {
    PERF_EVENT_STATE_OFF = -1,
    PERF_EVENT_STATE_INACTIVE,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
    struct cgroup *dfl_cgrp;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned long i_ino;
    __u32 i_generation;
    struct super_block *i_sb;
};

struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

struct dentry {
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
};

struct socket {
    struct file *file;
    struct sock *sk;
};

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __u32 skc_daddr, skc_rcv_saddr;
    __u16 skc_dport;
    unsigned short skc_family;
    struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_protocol;
    struct socket *sk_socket;
};

struct inet_sock {
    __u32 inet_saddr;
    __u16 inet_sport;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

struct netlink_sock {
    __u32 portid;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root;
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigpending {
    sigset_t signal;
};

struct signal_struct {
    unsigned flags;
    int group_exit_code;
};

typedef struct {
    __u32 val;
} kuid_t;

struct cred {
    kuid_t uid;
};

struct sched_entity {
    __u64 sum_exec_runtime;
};

struct thread_info {
    unsigned long flags;
    __u32 status;
    __u32 cpu;
};

struct list_head {
    struct list_head *next;
};

struct perf_event {
    struct list_head event_entry;
    enum perf_event_state state;
    struct perf_event *parent;
    __u64 id;
};

struct perf_event_context {
    struct list_head event_list;
};

typedef struct {
    __u64 ctx_id;
} mm_context_t;

struct mm_struct {
    unsigned long exec_vm, start_code, end_code, start_data, end_data, start_stack, arg_start,
        arg_end;
    mm_context_t context;
};

struct thread_struct {
    unsigned long fsbase;
};

struct task_struct {
    struct thread_info thread_info;
    unsigned __state;
    unsigned flags;
    struct sched_entity se;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long min_flt, maj_flt;
    char comm[16];
    struct fs_struct *fs;
    struct files_struct *files;
    struct sigpending pending;
    struct signal_struct *signal;
    const struct cred *cred;
    struct css_set *cgroups;
    int pid, prio;
    struct mm_struct *mm;
    struct thread_struct thread;
};

/* Before Linux 6.2 a task has one context for hardware events and one for the rest. */
struct task_struct___one_context {
    struct perf_event_context *perf_event_ctxp;
};

struct task_struct___two_contexts {
    struct perf_event_context *perf_event_ctxp[2];
};

struct linux_binprm {
    const char *filename, *interp;
};

struct bpf_iter__task {
    struct task_struct *task;
};

struct pt_regs {
#if defined(__TARGET_ARCH_x86)
    unsigned long bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, cs, sp;
#elif defined(__TARGET_ARCH_arm64)
    __u64 regs[31];
    __u64 orig_x0;
    __s32 syscallno;
#endif
};

#pragma clang attribute pop

/* What a callback of bpf_loop returns. The verifier does not take a bool to be 0 or 1. */
static __always_inline long stop_if(long condition)
{
    barrier_var(condition);
    return condition & 1;
}

enum cgroup_subsys_id {
    perf_event_cgrp_id,
};

#if defined(__TARGET_ARCH_x86)

#define TS_COMPAT 2

static __always_inline bool in_compat_call(struct task_struct *task)
{
    return task->thread_info.status & TS_COMPAT;
}

static __always_inline int call_number(struct pt_regs *registers)
{
    return (int)registers->orig_ax;
}

/* For a task that is not running. A stopped one keeps the number of a call that has ended. */
static __always_inline bool is_inside_call(struct pt_regs *registers)
{
    return call_number(registers) >= 0 && (long)registers->ax == -ENOSYS;
}

static __always_inline void read_arguments(struct pt_regs *registers, bool compat, __u64 *arguments)
{
    /* Loaded first, because the verifier refuses a load whose offset was chosen at run time. */
    volatile __u64 bx = registers->bx, cx = registers->cx, bp = registers->bp;
    volatile __u64 di = registers->di, si = registers->si;
    volatile __u64 r10 = registers->r10, r8 = registers->r8, r9 = registers->r9;
    __u64 mask = compat ? 0xffffffff : ~0ULL;
    arguments[0] = mask & (compat ? bx : di);
    arguments[1] = mask & (compat ? cx : si);
    arguments[2] = mask & registers->dx;
    arguments[3] = mask & (compat ? si : r10);
    arguments[4] = mask & (compat ? di : r8);
    arguments[5] = mask & (compat ? bp : r9);
}

#elif defined(__TARGET_ARCH_arm64)

#define TIF_32BIT 22

static __always_inline bool in_compat_call(struct task_struct *task)
{
    return task->thread_info.flags >> TIF_32BIT & 1;
}

static __always_inline int call_number(struct pt_regs *registers)
{
    return registers->syscallno;
}

static __always_inline bool is_inside_call(struct pt_regs *registers)
{
    return call_number(registers) >= 0;
}

static __always_inline void read_arguments(struct pt_regs *registers, bool compat, __u64 *arguments)
{
    __u64 mask = compat ? 0xffffffff : ~0ULL;
    arguments[0] = mask & registers->orig_x0;
    arguments[1] = mask & registers->regs[1];
    arguments[2] = mask & registers->regs[2];
    arguments[3] = mask & registers->regs[3];
    arguments[4] = mask & registers->regs[4];
    arguments[5] = mask & registers->regs[5];
}

#endif
