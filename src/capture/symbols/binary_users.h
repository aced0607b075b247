/* Which processes map which binaries, in order to find those that samples may need: it keeps each
 * held file's `users` and `is_wanted`. Dead processes are forgotten. A zeroed one is empty. */
#pragma once

#include "base/table.h"
#include "image/store/held_files.h"

struct binary_user {
    uint64_t key;    /* the pid */
    u64_table files; /* by their address */
    int32_t parent;
    bool is_sampled, has_ended;
};

struct binary_users {
    TABLE(struct binary_user) processes;
    uint64_t next_sweep;
};

/* Gives the other file that the process had at this address, or NULL. */
struct held_file *binary_users_add(struct binary_users *users, int32_t pid, uint64_t address,
                                   struct held_file *file);
/* Whether the process has had a binary's code somewhere in this range. */
bool binary_users_overlap(const struct binary_users *users, int32_t pid, struct interval range);
void binary_users_add_child(struct binary_users *users, int32_t pid, int32_t parent);
void binary_users_note_sample(struct binary_users *users, int32_t pid);
/* Brings `is_wanted` up to date. */
void binary_users_mark_wanted(struct binary_users *users);
void binary_users_deinit(struct binary_users *users);
