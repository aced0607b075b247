/* The build-id cache, in perf's layout, so that each tool finds what the other stored. A binary's
 * entry is a reflink or a copy. That of an installed one, which is never written over, may also be
 * a hard link, or hold its symbols alone. Whoever uses an entry checks its build id. */
#pragma once

#include "image/elf/elf_file.h"

/* `folder` is NULL for the default. */

/* Stores the binary with this id: the one at `path`, or else `held`, which may be NULL. */
MUST_CHECK struct error *cache_add_binary(const char *folder, const char *path,
                                          const struct build_id *id, const struct elf_file *held);
MUST_CHECK struct error *cache_add_debug_file(const char *folder, const char *path,
                                              const struct elf_file *debug);
/* Stores a whole binary or debug file that the user named. Unless it `replaces`, an entry that is
 * at least as large stays, so that a stripped file never takes the place of its original. */
MUST_CHECK struct error *cache_add_named_file(const char *folder, const char *path, bool replaces);
/* Stores this boot's kallsyms, modules included, and this kernel's vDSO. */
MUST_CHECK struct error *cache_add_running_kernel(const char *folder);
MUST_CHECK struct error *cache_add_running_vdso(const char *folder);

/* `folder`, else $PERF_BUILDID_DIR, else ~/.debug, for the caller to free; NULL without a home. */
char *cache_folder_path(const char *folder);
/* The file called `leaf` in the entry for `id`. Here a NULL `folder` holds nothing. */
bool cache_open_entry(const char *folder, const struct build_id *id, const char *leaf,
                      struct mapped_file *contents);
/* The name that a binary has in its entry: "elf", "vdso", or "memory" if it lacks its code. */
const char *cache_leaf_of(const char *path, const struct elf_file *file);
/* Where an entry lies in the cache, "usr/bin/ls/ID", for the caller to free. */
char *cache_entry_name(const char *path, const struct build_id *id);

struct cache_usage {
    uint64_t own_bytes;    /* on the disk, which deleting the cache would free */
    uint64_t linked_bytes; /* in hard links to files that have a name elsewhere too */
    bool is_partial;       /* some of it could not be read */
};

/* `folder` is a path, which need not exist. */
struct cache_usage cache_measure(const char *folder);
