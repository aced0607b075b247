/* The contents of a file, read-only: mapped where that is possible, else a copy. Zeroed is empty.
 */
#pragma once

#include <signal.h>

#include "base/common.h"

struct mapped_file {
    struct bytes bytes;
    enum {
        CONTENTS_BORROWED,
        CONTENTS_BORROWED_MAPPING,
        CONTENTS_MAPPED,
        CONTENTS_ALLOCATED
    } ownership;
};

/* Neither keeps a descriptor. False, with errno, for anything but a readable regular file. */
bool mapped_file_open(struct mapped_file *file, const char *path);
bool mapped_file_open_fd(struct mapped_file *file, int fd);
void mapped_file_deinit(struct mapped_file *file);
/* The same contents, which `file` goes on owning. */
struct mapped_file mapped_file_borrow(const struct mapped_file *file);
/* Takes the pages of `part` out of our resident memory. They come back when they are read. */
void mapped_file_evict(const struct mapped_file *file, struct bytes part);

/* From now on, the part of a mapped file that someone has cut off reads as zeroes instead of
 * raising SIGBUS. For a process that outlasts the programs that it watches, as these may be rebuilt
 * in place. */
void mapped_files_survive_truncation(void);
/* For a signal handler that is installed after that: if this is true, it only has to return. */
bool mapped_files_mend(const siginfo_t *fault);

/* The `size` bytes at `offset`; empty unless they are all there. */
static inline struct bytes bytes_slice(struct bytes whole, uint64_t offset, uint64_t size)
{
    if (!size || offset > whole.size || size > whole.size - offset)
        return (struct bytes){0};
    return (struct bytes){whole.data + offset, size};
}
