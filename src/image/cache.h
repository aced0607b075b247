/* The build-id cache, in perf's layout, so that each tool finds what the other stored. Entries are
 * copies or reflinks, never hard links: a file that is overwritten in place would change those. */
#pragma once

#include "image/image.h"

/* `folder` is NULL for the default. An entry that is already there costs one stat. */

/* Stores the ELF file open at `fd`, which had this path when it was mapped. */
MUST_CHECK struct error *cache_add_file(const char *folder, int fd, const char *path,
                                        const struct build_id *id);
/* Stores this boot's kallsyms, modules included, and this kernel's vDSO. */
MUST_CHECK struct error *cache_add_running_kernel(const char *folder);
MUST_CHECK struct error *cache_add_running_vdso(const char *folder);
