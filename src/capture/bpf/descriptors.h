/* Says what a descriptor of the current task refers to, as a piece of a call's contents. */
#pragma once

#include "capture/bpf/kernel.h"
#include "capture/bpf/shared.h"

#define COPY_STEP __noinline
#include "syscall/copy_steps.h"

#define PATH_MOST_STEPS 40
#define PART_MOST_BYTES 256
#define SOCKFS_MAGIC 0x534f434b
#define FAMILY_LOCAL 1
#define FAMILY_INET 2
#define FAMILY_INET6 10
#define FAMILY_NETLINK 16

const volatile struct copy_settings copying;

/* Adds a terminated name to the open piece. */
static __always_inline bool add_part(struct call_copy *copy, const void *name)
{
    __u8 *chunk = next_chunk(copy);
    if (!chunk || piece_size(copy) > COPY_LONGEST_STRING)
        return false;
    long size = bpf_probe_read_kernel_str(chunk, PART_MOST_BYTES, name);
    copy->used += size > 0 ? size : 0;
    return size > 0;
}

static __always_inline struct file *file_of(__u32 fd)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    return file;
}

/* NULL for another kind of file. */
static __always_inline struct sock *socket_of(struct file *file)
{
    struct socket *socket = BPF_CORE_READ(file, private_data);
    return BPF_CORE_READ(file, f_inode, i_sb, s_magic) == SOCKFS_MAGIC ? BPF_CORE_READ(socket, sk)
                                                                       : NULL;
}

/* Its own, or else its peer's. */
static __always_inline struct unix_address *local_address(struct unix_sock *socket)
{
    struct unix_sock *peer = (void *)BPF_CORE_READ(socket, peer);
    return BPF_CORE_READ(socket, addr) ?: BPF_CORE_READ(peer, addr);
}

static __always_inline void read_local_socket(struct socket_facts *facts, struct unix_sock *socket)
{
    struct unix_address *address = local_address(socket);
    facts->peer_inode = BPF_CORE_READ(socket, peer, sk_socket, file, f_inode, i_ino);
    __u64 size = (__u32)BPF_CORE_READ(address, len);
    if (size <= sizeof(__u16))
        return;
    facts->path_size = size = at_most(size - sizeof(__u16), sizeof facts->path);
    bpf_probe_read_kernel(facts->path, size,
                          (void *)address + bpf_core_field_offset(address->name) + sizeof(__u16));
}

static __always_inline void read_inet_socket(struct socket_facts *facts, struct sock *socket)
{
    struct inet_sock *inet = (void *)socket;
    facts->ports[0] = BPF_CORE_READ(inet, inet_sport);
    facts->ports[1] = BPF_CORE_READ(socket, __sk_common.skc_dport);
    if (facts->family == FAMILY_INET) {
        __u32 own =
            BPF_CORE_READ(socket, __sk_common.skc_rcv_saddr) ?: BPF_CORE_READ(inet, inet_saddr);
        __builtin_memcpy(facts->addresses[0], &own, sizeof own);
        bpf_core_read(facts->addresses[1], sizeof own, &socket->__sk_common.skc_daddr);
    } else if (bpf_core_field_exists(socket->__sk_common.skc_v6_daddr)) {
        bpf_core_read(facts->addresses[0], 16, &socket->__sk_common.skc_v6_rcv_saddr);
        bpf_core_read(facts->addresses[1], 16, &socket->__sk_common.skc_v6_daddr);
    }
}

static __always_inline void add_socket(struct call_copy *copy, struct file *file,
                                       struct sock *socket)
{
    struct socket_facts *facts = (void *)next_chunk(copy);
    if (!facts)
        return;
    __builtin_memset(facts, 0, __builtin_offsetof(struct socket_facts, path));
    facts->inode = BPF_CORE_READ(file, f_inode, i_ino);
    facts->family = BPF_CORE_READ(socket, __sk_common.skc_family);
    facts->protocol = BPF_CORE_READ(socket, sk_protocol);
    bpf_probe_read_kernel_str(facts->name, sizeof facts->name,
                              BPF_CORE_READ(file, f_path.dentry, d_name.name));
    if (facts->family == FAMILY_INET || facts->family == FAMILY_INET6)
        read_inet_socket(facts, socket);
    else if (facts->family == FAMILY_LOCAL && bpf_core_type_exists(struct unix_sock))
        read_local_socket(facts, (void *)socket);
    else if (facts->family == FAMILY_NETLINK)
        facts->netlink_port = BPF_CORE_READ((struct netlink_sock *)socket, portid);
    copy->used += __builtin_offsetof(struct socket_facts, path) + facts->path_size;
    end_piece(copy, PIECE_SOCKET, false);
}

static __always_inline void add_inode(struct call_copy *copy, struct dentry *dentry)
{
    struct inode_facts *facts = (void *)next_chunk(copy);
    if (!facts)
        return;
    facts->number = BPF_CORE_READ(dentry, d_inode, i_ino);
    facts->magic = BPF_CORE_READ(dentry, d_inode, i_sb, s_magic);
    copy->used += __builtin_offsetof(struct inode_facts, name);
    add_part(copy, BPF_CORE_READ(dentry, d_name.name));
    end_piece(copy, PIECE_INODE, false);
}

static __always_inline bool is_removed(struct dentry *dentry)
{
    return !BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry;
}

/* Whether it reached the root. */
static __always_inline bool add_parts(struct call_copy *copy, struct dentry *dentry,
                                      struct vfsmount *place)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct dentry *root = BPF_CORE_READ(task, fs, root.dentry);
    struct vfsmount *root_place = BPF_CORE_READ(task, fs, root.mnt);
    __u64 inside = bpf_core_field_offset(((struct mount *)0)->mnt);
    for (int step = 0; step < PATH_MOST_STEPS; step++) {
        if (dentry == root && place == root_place)
            return true;
        if (dentry == BPF_CORE_READ(place, mnt_root)) {
            struct mount *mount = (void *)place - inside, *above = BPF_CORE_READ(mount, mnt_parent);
            if (above == mount)
                return true;
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            place = (void *)above + inside;
        } else if (add_part(copy, BPF_CORE_READ(dentry, d_name.name))) {
            dentry = BPF_CORE_READ(dentry, d_parent);
        } else {
            break;
        }
    }
    return false;
}

COPY_STEP int add_descriptor(struct call_copy *copy, __u32 fd)
{
    struct file *file = copying.is_enabled ? file_of(fd) : NULL;
    if (!copy || !file || !begin_piece(copy))
        return 0;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct vfsmount *place = BPF_CORE_READ(file, f_path.mnt);
    if (BPF_CORE_READ(dentry, d_parent) != dentry || BPF_CORE_READ(place, mnt_root) == dentry) {
        bool is_whole = add_parts(copy, dentry, place);
        end_piece(copy, is_removed(dentry) ? PIECE_REMOVED_PATH : PIECE_PATH, !is_whole);
        return 0;
    }
    struct sock *socket = socket_of(file);
    if (socket)
        add_socket(copy, file, socket);
    else
        add_inode(copy, dentry);
    return 0;
}

static __always_inline __u64 stir(__u64 digest, __u64 value)
{
    digest = (digest ^ value) * 0x9e3779b97f4a7c15;
    return digest ^ digest >> 32;
}

/* A digest that changes with the name, and costs far less to find. 0 if it is not open. The kernel
 * uses addresses and inode numbers again, so the generation and the names' hashes are part of it.
 */
static __always_inline __u64 descriptor_digest(__u32 fd)
{
    struct file *file = copying.is_enabled ? file_of(fd) : NULL;
    if (!file)
        return 0;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    __u64 digest = stir((__u64)BPF_CORE_READ(file, f_path.mnt), BPF_CORE_READ(inode, i_ino));
    digest = stir(digest, BPF_CORE_READ(dentry, d_name.hash_len));
    if (BPF_CORE_READ(dentry, d_parent) != dentry) {
        digest = stir(digest, BPF_CORE_READ(dentry, d_parent, d_name.hash_len));
        return stir(digest, (__u64)BPF_CORE_READ(inode, i_generation) << 1 | is_removed(dentry));
    }
    struct sock *socket = socket_of(file);
    __u16 family = BPF_CORE_READ(socket, __sk_common.skc_family);
    if (family == FAMILY_LOCAL && bpf_core_type_exists(struct unix_sock))
        return stir(digest, (__u64)local_address((void *)socket));
    if (family == FAMILY_NETLINK)
        return stir(digest, BPF_CORE_READ((struct netlink_sock *)socket, portid));
    if (family != FAMILY_INET && family != FAMILY_INET6)
        return digest;
    digest = stir(digest, BPF_CORE_READ((struct inet_sock *)socket, inet_sport));
    digest = stir(digest, BPF_CORE_READ(socket, __sk_common.skc_dport));
    return stir(digest, BPF_CORE_READ(socket, __sk_common.skc_daddr));
}
