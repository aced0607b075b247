/* What a running process has mapped, from /proc/PID/maps. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <sys/types.h>

#include "base/common.h"

struct maps_line {
    uint64_t from, until, offset, inode;
    uint32_t major, minor;
    uint32_t protection; /* PROT_READ, PROT_WRITE and PROT_EXEC */
    bool is_shared;
    const char *path; /* or a name such as [stack], or ""; valid until the next line is read */
};

struct maps_reader {
    FILE *file;
    char *buffer;
    size_t capacity;
};

/* 0, or an errno, after which the reader gives no lines. It needs maps_reader_deinit either way. */
int maps_reader_open(struct maps_reader *reader, pid_t tid);
bool maps_reader_next(struct maps_reader *reader, struct maps_line *line);
void maps_reader_deinit(struct maps_reader *reader);

/* The link in /proc to the file of a mapping, for the caller to free. It leads there even if the
 * file was replaced or is in a container, but only root may follow it. */
char *maps_file_link(pid_t pid, uint64_t from, uint64_t until);
