#include "capture/symbols/binary_users.h"

#include <errno.h>
#include <signal.h>

#include "base/parallel.h"
#include "base/vector.h"

/* A process is forgotten one sweep after it is found dead, when its last records have been read. */
#define SWEEP_INTERVAL NS_PER_SECOND

static struct binary_user *get_process(struct binary_users *users, int32_t pid)
{
    uint64_t key = (uint32_t)pid;
    return table_get(&users->processes, &key);
}

static struct binary_user *parent_of(const struct binary_users *users,
                                     const struct binary_user *process)
{
    uint64_t key = (uint32_t)process->parent;
    return key ? table_find(&users->processes, &key) : NULL;
}

void binary_users_mark_wanted(struct binary_users *users)
{
    vector_for_each (process, &users->processes) {
        /* A forked child runs its parent's binaries. */
        for (struct binary_user *child = process, *parent;
             child->is_sampled && (parent = parent_of(users, child)) && !parent->is_sampled;
             child = parent)
            parent->is_sampled = true;
    }
    vector_for_each (process, &users->processes) {
        for (size_t i = 0; process->is_sampled && i < process->files.count; i++)
            ((struct held_file *)process->files.items[i].pointer)->is_wanted = true;
    }
}

static void sweep(struct binary_users *users)
{
    /* A child that outlives its parent may be sampled when the parent is no longer known. */
    vector_for_each (process, &users->processes) {
        struct binary_user *parent = parent_of(users, process);
        if (parent && parent->has_ended && !process->has_ended)
            parent->is_sampled = true;
    }
    binary_users_mark_wanted(users);
    for (size_t i = users->processes.count; i--;) {
        struct binary_user *process = &users->processes.items[i];
        uint64_t key = process->key;
        if (!process->has_ended) {
            process->has_ended = (pid_t)key > 0 && kill((pid_t)key, 0) && errno == ESRCH;
            continue;
        }
        vector_for_each (entry, &process->files)
            ((struct held_file *)entry->pointer)->users--;
        table_deinit(&process->files);
        table_remove(&users->processes, &key);
    }
}

struct held_file *binary_users_add(struct binary_users *users, int32_t pid, uint64_t address,
                                   struct held_file *file)
{
    struct u64_entry *entry = u64_table_get(&get_process(users, pid)->files, address);
    struct held_file *before = entry->pointer;
    entry->pointer = file;
    if (before == file)
        return NULL;
    file->users++;
    if (before) {
        /* Its samples may still be in another CPU's ring. */
        before->is_wanted = true;
        before->users--;
    }
    return before;
}

bool binary_users_overlap(const struct binary_users *users, int32_t pid, struct interval range)
{
    const struct binary_user *process = table_find(&users->processes, &(uint64_t){(uint32_t)pid});
    for (size_t i = 0; process && i < process->files.count; i++) {
        const struct u64_entry *entry = &process->files.items[i];
        const struct held_file *file = entry->pointer;
        if (entry->key < range.until && range.from < entry->key + file->text_size)
            return true;
    }
    return false;
}

void binary_users_add_child(struct binary_users *users, int32_t pid, int32_t parent)
{
    if (monotonic_ns() >= users->next_sweep) {
        sweep(users);
        users->next_sweep = monotonic_ns() + SWEEP_INTERVAL;
    }
    struct binary_user *child = get_process(users, pid);
    child->parent = parent;
    child->has_ended = false;
}

void binary_users_note_sample(struct binary_users *users, int32_t pid)
{
    get_process(users, pid)->is_sampled = true;
}

void binary_users_deinit(struct binary_users *users)
{
    vector_for_each (process, &users->processes)
        table_deinit(&process->files);
    table_deinit(&users->processes);
}
