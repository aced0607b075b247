/* The pages of a running process, as a source for a remote. None is brought into the process: a
 * page that it has mapped from a file and never touched is read from that file. */
#pragma once

#include "base/vector.h"
#include "host/resident_memory.h"
#include "runtime/remote.h"

struct file_mapping {
    struct interval addresses;
    uint64_t offset, inode;
    char *path;
};

/* Set `pid`, and leave the rest zeroed. */
struct process_pages {
    pid_t pid;
    bool is_open;
    int refusal; /* the errno of opening it */
    struct resident_memory memory;
    VECTOR(struct file_mapping) files;
    uint64_t files_listed_at;
};

struct page_source process_pages_source(struct process_pages *pages);
/* The pid now belongs to another program, so it must not be opened any more. */
void process_pages_disown(struct process_pages *pages);
void process_pages_deinit(struct process_pages *pages);
