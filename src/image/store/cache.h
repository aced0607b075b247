/* The build-id cache, in perf's layout, so that each tool finds what the other stored. Entries are
 * copies or reflinks, never hard links: a file that is overwritten in place would change those. */
#pragma once

#include "image/image.h"
#include "image/mapped_file.h"

/* `folder` is NULL for the default. An entry that is already there costs one stat. */

/* Stores the ELF file open at `fd`, which had this path when it was mapped. */
MUST_CHECK struct error *cache_add_file(const char *folder, int fd, const char *path,
                                        const struct build_id *id);
/* Stores this boot's kallsyms, modules included, and this kernel's vDSO. */
MUST_CHECK struct error *cache_add_running_kernel(const char *folder);
MUST_CHECK struct error *cache_add_running_vdso(const char *folder);

/* `folder`, else $PERF_BUILDID_DIR, else ~/.debug, for the caller to free; NULL without a home. */
char *cache_folder_path(const char *folder);
/* The file called `leaf` in the entry for `id`. Here a NULL `folder` holds nothing. */
bool cache_open_entry(const char *folder, const struct build_id *id, const char *leaf,
                      struct mapped_file *contents);
/* Where an entry lies in the cache, "usr/bin/ls/ID", for the caller to free. */
char *cache_entry_name(const char *path, const struct build_id *id);
