/* Where a result goes. A regular file is written under a temporary name and takes its own only
 * when whole, so a failed run never leaves half a result or harms an older one. */
#pragma once

#include <sys/types.h>

#include "base/output.h"

struct destination {
    struct output output;
    char *path;      /* NULL for a standard stream */
    char *temporary; /* NULL for a device or a pipe, which is written in place */
};

/* NULL means `fallback_fd` (1 or 2), and "-" means standard output. `mode` passes through the
 * umask. The destination must be zeroed or deinitialised. */
MUST_CHECK struct error *destination_open(struct destination *destination, const char *path,
                                          int fallback_fd, mode_t mode);
/* Gives the file its name now, for one that is of use even if it is never finished. */
MUST_CHECK struct error *destination_publish(struct destination *destination);
/* Flushes, closes and gives the file its name. */
MUST_CHECK struct error *destination_finish(struct destination *destination);
/* Removes the temporary file of a destination that was not finished. */
void destination_deinit(struct destination *destination);

/* The path that `path` leads to, for the caller to free; its last part need not exist. Refuses to
 * pass through a symbolic link that belongs to neither this user nor root, because whoever planted
 * it would choose which file we replace. */
MUST_CHECK struct error *path_resolve_trusted(const char *path, char **resolved);
