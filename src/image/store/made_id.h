/* A binary without a build id is found again by its path and inode. Where that cannot work, as in a
 * container, a recording gives it an id that is made from its contents. */
#pragma once

#include "image/elf/elf_file.h"

/* Reads all of the file's code. */
struct build_id made_id_of(const struct elf_file *file);
bool is_made_id(const struct build_id *id);
/* Whether `id` is the file's build id, or else was made from it. Accepts a NULL file. */
bool elf_is_build(const struct elf_file *file, const struct build_id *id);
