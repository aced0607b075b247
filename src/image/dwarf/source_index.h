/* Inlined frames and source lines from DWARF. Each compilation unit is walked once, when an address
 * first falls in it. Safe across threads, through one lock, because libdw is not. */
#pragma once

#include "image/elf/elf_file.h"

struct source_index;

/* Borrows `file`. Takes `shared`, the file that dwz made, which may be NULL. */
MUST_CHECK struct error *source_index_create(const struct elf_file *file, struct elf_file *shared,
                                             bool no_demangle, struct source_index **index);
void source_index_destroy(struct source_index *index);
DEFINE_DESTROYP(source_index)

/* As image_source_frames, for a link address. `most` is at least 1. */
size_t source_index_frames(struct source_index *index, uint64_t address, bool with_lines,
                           struct source_frame *frames, size_t most);
