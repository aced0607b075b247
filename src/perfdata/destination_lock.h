/* Keeps other runs of stint from writing to a destination's name. The lock outlasts the renaming of
 * files, leaves nothing on the disk, and ends with the process. */
#pragma once

#include "base/destination.h"

struct destination_lock {
    bool is_held;
    int fd;
};

/* False if another process has the lock. A stream needs none, and a place that cannot be locked
 * goes without. */
bool destination_lock_take(struct destination_lock *lock, const struct destination *destination);
/* The lock may be zeroed. */
void destination_lock_release(struct destination_lock *lock);
