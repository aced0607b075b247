/* Keeps the binaries of a capture readable, without keeping their disk space or their mounts busy.
 *
 * A file is held by a mapping, which takes no descriptor. Once the target no longer maps it, a
 * thread copies it to a scratch file and moves the copy to the same address, so whatever points
 * into it stays valid. An installed file keeps nothing busy until it is replaced, and is copied
 * only then. Safe across threads, and no call waits for a copy. */
#pragma once

#include <stdatomic.h>

#include "image/elf/elf_file.h"

/* Where a process mapped a file. */
struct mapper {
    int32_t pid; /* 0 for none */
    uint64_t start, end;
};

/* One binary, and the debug files that go with it. It lives as long as its `held_files`. */
struct held_file {
    struct build_id id;
    char *path;
    /* With neither of these, and unless it was lent, its contents are dropped. */
    atomic_uint users;
    atomic_bool is_wanted;
    uint64_t text_size; /* of its largest mapping; for the thread that adds mappers */

    /* The rest is under the lock. */
    struct mapper mappers[2]; /* the oldest that may still map it, and the latest */
    struct held_mapping *mappings, *binary, *debug;
    bool is_lent;
};

struct held_files;

struct held_files *held_files_create(struct warnings *warnings);
void held_files_destroy(struct held_files *files);

/* By the key's build id, or without one by its path and inode. A new one holds nothing. */
struct held_file *held_files_get(struct held_files *files, const struct image_key *key);
/* In the order in which they came; NULL past the last. */
struct held_file *held_files_at(struct held_files *files, size_t index);

/* Notes that a process maps the file, and says whether the binary is held already. */
bool held_files_add_mapper(struct held_files *files, struct held_file *file, struct mapper mapper);
/* The process has mapped something else in the file's place. */
void held_files_remove_mapper(struct held_files *files, struct held_file *file, int32_t pid);

/* Takes the contents of the binary, which were opened by `path`. A small one that `is_new` is
 * copied at once, because its program may end, and its mount go, before the next look at its
 * mappers. */
void held_files_hold(struct held_files *files, struct held_file *file, struct mapped_file *contents,
                     const char *path, bool is_new);
/* The same for a debug file that only the binary's process can see. */
void held_files_hold_debug_file(struct held_files *files, struct held_file *file,
                                struct mapped_file *contents);
/* Takes over the mapping of a debug file, or of a binary without an id, and leaves it borrowed. */
void held_files_adopt(struct held_files *files, struct held_file *file,
                      struct mapped_file *contents, const char *path);
/* The binary, for the caller to destroy; NULL if it is not held or has been written over. */
struct elf_file *held_files_lend(struct held_files *files, struct held_file *file);
struct elf_file *held_files_lend_debug_file(struct held_files *files, struct held_file *file);
