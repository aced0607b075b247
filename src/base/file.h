/* Whole reads and writes, and small files such as those of /proc and /sys. */
#pragma once

#include <stdio.h>
#include <sys/types.h>
#include <unistd.h>

#include "base/error.h"
#include "base/vector.h"

static inline void closep(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
#define AUTO_CLOSE CLEANUP(closep)

static inline void fclosep(FILE **file)
{
    if (*file)
        fclose(*file);
    *file = NULL;
}

/* The descriptor, leaving -1 so that AUTO_CLOSE does nothing. */
static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* 0, or an errno. */
int write_fully(int fd, const void *data, size_t size);
/* The bytes read, fewer than `size` only at the end of the file; -1 with errno on failure. */
ssize_t read_fully(int fd, void *data, size_t size);
ssize_t pread_fully(int fd, void *data, size_t size, uint64_t offset);

/* The contents with a terminator, for the caller to free. `size` may be NULL. A file of more than
 * `limit` bytes is an error. */
MUST_CHECK struct error *file_read(const char *path, size_t limit, char **data, size_t *size);
MUST_CHECK struct error *file_read_fd(int fd, const char *name, size_t limit, char **data,
                                      size_t *size);
/* A small text file without its trailing white space, for the caller to free; NULL if unreadable.
 */
PRINTF_LIKE(1, 2) char *file_read_text(const char *path_format, ...);
/* The start of a file that may be slow to read whole: at most `size` bytes, and how many. 0 if it
 * is unreadable. */
PRINTF_LIKE(3, 4) size_t file_read_start(char *start, size_t size, const char *path_format, ...);
/* The number that a file holds, or `fallback`. */
PRINTF_LIKE(2, 3) int64_t file_read_number(int64_t fallback, const char *path_format, ...);
/* Adds a folder's entries, sorted, without "." and "..". */
MUST_CHECK struct error *file_list_folder(const char *path, string_list *names);
/* Opens a regular file to read; -1 for anything else. A path that comes from a recording may name
 * a FIFO or a device, which must be neither waited for nor opened. */
int file_open_regular(const char *path);
/* These two go by the effective user and capabilities, which access() ignores. */
bool file_exists(const char *path);
/* 0, or an errno. `mode` is that of access(). */
int file_check_access(const char *path, int mode);
/* Of the file that a path leads to; 0 if there is none. */
PRINTF_LIKE(1, 2) uint64_t file_inode(const char *path_format, ...);
/* The part of `path` after its last slash. */
const char *path_base_name(const char *path);
/* The folder that holds `path`, for the caller to free. */
char *path_folder(const char *path);
/* A nameless file in TMPDIR, or /var/tmp, for data too large for memory. */
MUST_CHECK struct error *file_open_scratch(int *fd);
