/* Holds on to the binaries that a capture's processes map. Each is opened as soon as its mapping is
 * seen, so it is still the right one if its path is replaced or its container exits. A zeroed one
 * is empty. One thread, except for binaries_open. */
#pragma once

#include "base/interner.h"
#include "event/side_record.h"
#include "image/image.h"

struct held_binary {
    struct build_id id;
    char *path;
    int fd; /* -1 until it has been found */
    bool wanted;
};

struct binary_use_key {
    int32_t pid;
    uint32_t binary;
};

struct binary_use {
    struct binary_use_key key;
};

struct file_identity {
    uint64_t device, inode, generation;
};

struct identified_file {
    struct file_identity key;
    struct build_id id;
    bool known;
};

struct mapping_process {
    uint64_t key; /* the pid */
    int32_t parent;
    bool sampled;
};

struct binaries {
    pthread_mutex_t lock; /* for `ids` and `held` */
    struct interner ids;
    VECTOR(struct held_binary) held; /* by id */
    size_t open_files;
    TABLE(struct binary_use) uses;
    TABLE(struct identified_file) identified;
    TABLE(struct mapping_process) processes;
    int32_t last_sampled;
    bool never_cached; /* so nothing is kept for each process, and a live view does not grow */
};

/* `side` is an MMAP2 whose bytes may be changed: one without a build id gets its file's. */
void binaries_note_mapping(struct binaries *binaries, const struct side_record *side);
void binaries_note_fork(struct binaries *binaries, const struct side_record *side);
void binaries_note_sampled_process(struct binaries *binaries, int32_t pid);

static inline void binaries_note_sample(struct binaries *binaries, int32_t pid)
{
    if (UNLIKELY(pid != binaries->last_sampled))
        binaries_note_sampled_process(binaries, pid);
}

/* A new descriptor for the binary with this id, or -1. `untyped` is the struct binaries, for
 * image_options. */
int binaries_open(void *untyped, const struct build_id *id);
/* Copies to the build-id cache those of the processes that had samples. */
MUST_CHECK struct error *binaries_cache(struct binaries *binaries, const char *folder);
void binaries_deinit(struct binaries *binaries);
