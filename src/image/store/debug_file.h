/* Finds a debug file outside a store. */
#pragma once

#include "image/elf/elf_file.h"

/* For `file`, which is at `path` in the tree under `root`, and looking only there. NULL for none.
 */
struct elf_file *debug_file_open_under(const char *root, const char *path,
                                       const struct elf_file *file);
