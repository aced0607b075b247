/* Copies what a call's arguments point at into its record. Each place is read back from the record
 * and checked again, so that the verifier sees few distinct states and loading stays quick. */
#pragma once

#include "capture/bpf/kernel.h"
#include "capture/bpf/shared.h"

#define PATH_MOST_STEPS 40
#define SOCKADDR_MOST_BYTES 128
#define LAST_ITEM_START (RECORD_ITEM_BYTES - ITEM_MOST_BYTES - 2 * sizeof(struct item_header) - 1)

static __always_inline __u64 reload(const __u32 *value)
{
    return *(const volatile __u32 *)value;
}

/* The place for an item's contents, with room for ITEM_MOST_BYTES and one more; or NULL. */
static __always_inline __u8 *begin_item(struct ring_record *record)
{
    __u64 start = reload(&record->used);
    if (start > LAST_ITEM_START)
        return NULL;
    record->item_start = start;
    return record->items + start + sizeof(struct item_header);
}

static __always_inline void end_item(struct ring_record *record, struct item_header header)
{
    __u64 start = reload(&record->item_start);
    if (start > LAST_ITEM_START)
        return;
    __builtin_memcpy(record->items + start, &header, sizeof header);
    record->used = start + sizeof header + header.size;
}

/* Adds a terminated name to an item that `used` has been moved into. */
static __always_inline bool add_part(struct ring_record *record, const void *name)
{
    __u64 at = reload(&record->used);
    if (at > RECORD_ITEM_BYTES - PART_MOST_BYTES || at - record->item_start > ITEM_MOST_BYTES)
        return false;
    long size = bpf_probe_read_kernel_str(record->items + at, PART_MOST_BYTES, name);
    record->used = at + (size > 0 ? size : 0);
    return size > 0;
}

static __always_inline bool begin_parts(struct ring_record *record)
{
    if (!begin_item(record))
        return false;
    record->used += sizeof(struct item_header);
    return true;
}

static __always_inline void end_parts(struct ring_record *record, __u8 argument, bool whole)
{
    __u16 size = reload(&record->used) - record->item_start - sizeof(struct item_header);
    end_item(record, (struct item_header){size, argument, ITEM_PATH, !whole});
}

static __always_inline void add_inode(struct ring_record *record, __u8 argument,
                                      struct dentry *dentry)
{
    struct inode_item item = {
        .number = BPF_CORE_READ(dentry, d_inode, i_ino),
        .magic = BPF_CORE_READ(dentry, d_inode, i_sb, s_magic),
    };
    bpf_probe_read_kernel_str(item.name, sizeof item.name, BPF_CORE_READ(dentry, d_name.name));
    __u8 *contents = begin_item(record);
    if (contents && !bpf_probe_read_kernel(contents, sizeof item, &item))
        end_item(record, (struct item_header){sizeof item, argument, ITEM_INODE});
}

static __always_inline void add_path(struct ring_record *record, __u8 argument, __u32 fd)
{
    struct task_struct *task = (struct task_struct *)bpf_get_current_task();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    struct file *file = NULL;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof file, BPF_CORE_READ(table, fd) + fd);
    if (!file)
        return;
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    struct vfsmount *place = BPF_CORE_READ(file, f_path.mnt);
    if (BPF_CORE_READ(dentry, d_parent) == dentry && BPF_CORE_READ(place, mnt_root) != dentry)
        return add_inode(record, argument, dentry);
    if (!begin_parts(record))
        return;

    struct dentry *root = BPF_CORE_READ(task, fs, root.dentry);
    struct vfsmount *root_place = BPF_CORE_READ(task, fs, root.mnt);
    __u64 inside = bpf_core_field_offset(((struct mount *)0)->mnt);
    for (int step = 0; step < PATH_MOST_STEPS; step++) {
        if (dentry == root && place == root_place)
            return end_parts(record, argument, true);
        if (dentry == BPF_CORE_READ(place, mnt_root)) {
            struct mount *mount = (void *)place - inside, *above = BPF_CORE_READ(mount, mnt_parent);
            if (above == mount)
                return end_parts(record, argument, true);
            dentry = BPF_CORE_READ(mount, mnt_mountpoint);
            place = (void *)above + inside;
        } else if (add_part(record, BPF_CORE_READ(dentry, d_name.name))) {
            dentry = BPF_CORE_READ(dentry, d_parent);
        } else {
            break;
        }
    }
    end_parts(record, argument, false);
}

/* `size` is what a helper gave for a buffer of ITEM_MOST_BYTES and one more. */
static __always_inline void end_string(struct ring_record *record, __u8 argument, long size)
{
    bool truncated = size > ITEM_MOST_BYTES;
    end_item(record, (struct item_header){size - 1 - truncated, argument, ITEM_STRING, truncated});
}

/* Not static, so that the verifier checks it once and not at each call. */
__noinline int add_item(struct ring_record *record, __u32 argument, __u32 kind)
{
    __u64 index = argument;
    barrier_var(index);
    if (!record || index >= TRACER_ARGUMENTS)
        return 0;
    __u64 value = record->arguments[index];
    if (kind == ITEM_PATH) {
        add_path(record, index, value);
        return 0;
    }
    __u8 *contents = begin_item(record);
    if (!contents || !value)
        return 0;
    if (kind == ITEM_STRING) {
        long size = bpf_probe_read_user_str(contents, ITEM_MOST_BYTES + 1, (void *)value);
        if (size > 0)
            end_string(record, index, size);
        else
            record->missed |= 1 << index;
        return 0;
    }
    if (index >= TRACER_ARGUMENTS - 1)
        return 0;
    __u64 next = record->arguments[index + 1];
    __u32 length = next;
    if (kind == ITEM_SOCKADDR_OUT)
        bpf_probe_read_user(&length, sizeof length, (void *)next);
    __u64 size = length;
    barrier_var(size);
    if (size > SOCKADDR_MOST_BYTES)
        size = SOCKADDR_MOST_BYTES;
    if (bpf_probe_read_user(contents, size, (void *)value))
        record->missed |= 1 << index;
    else
        end_item(record, (struct item_header){size, index, ITEM_SOCKADDR});
    return 0;
}
