/* Where a result goes. A regular file is readable only by its owner. It is written under a
 * temporary name and takes its own only when whole, so a failed run never leaves half a result or
 * harms an older one. A file that cannot be replaced is written in place: it keeps its old contents
 * until the first write, and is emptied if the run fails after that. */
#pragma once

#include <sys/types.h>

#include "base/output.h"

#define PRIVATE_FILE_MODE 0600

enum destination_kind {
    DESTINATION_STREAM, /* a standard stream, a device, a pipe, or a file that is added to */
    DESTINATION_NEW_FILE,
    DESTINATION_FILE_IN_PLACE,
};

struct destination {
    struct output output;
    enum destination_kind kind;
    char *path;      /* NULL for a standard stream */
    char *temporary; /* of a new file, until it is published */
    bool published;
};

/* NULL means `fallback_fd` (1 or 2), and "-" means standard output. The destination must be zeroed
 * or deinitialised. */
MUST_CHECK struct error *destination_open(struct destination *destination, const char *path,
                                          int fallback_fd);
/* The same for adding to the end of a file, which is made if it is absent. */
MUST_CHECK struct error *destination_open_to_append(struct destination *destination,
                                                    const char *path);
/* Gives the file its name now, for one that is of use even if it is never finished. */
MUST_CHECK struct error *destination_publish(struct destination *destination);
/* Flushes, closes and gives the file its name. */
MUST_CHECK struct error *destination_finish(struct destination *destination);
/* Discards what was written, unless it was published or finished. */
void destination_deinit(struct destination *destination);

/* Whether `path` exists and nothing can be renamed to it: it is a mount point, or its folder cannot
 * be written. */
bool path_is_pinned(const char *path);
/* The path that `path` leads to, for the caller to free; its last part need not exist. Refuses to
 * pass through a symbolic link that belongs to neither this user nor root, because whoever planted
 * it would choose which file we replace. */
MUST_CHECK struct error *path_resolve_trusted(const char *path, char **resolved);
