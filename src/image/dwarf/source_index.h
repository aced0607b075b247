/* Inlined frames and source lines from DWARF. Each compilation unit is walked once, when an address
 * first falls in it. Safe across threads, through one lock, because libdw is not. */
#pragma once

#include "image/elf/elf_file.h"

struct source_index;

struct dwarf_sources {
    const struct elf_file *file; /* borrowed */
    struct elf_file *shared;     /* the one that dwz made, or NULL; taken */
    /* Gives the .dwp file or NULL. Called once, at the first unit whose DWARF was split off. */
    struct elf_file *(*open_package)(void *context);
    void *context;
    const char *path; /* of the binary, for warnings */
    struct warnings *warnings;
};

MUST_CHECK struct error *source_index_create(const struct dwarf_sources *files, bool no_demangle,
                                             struct source_index **index);
void source_index_destroy(struct source_index *index);
DEFINE_DESTROYP(source_index)

/* As image_source_frames, for a link address. `most` is at least 1. */
size_t source_index_frames(struct source_index *index, uint64_t address, bool with_lines,
                           struct source_frame *frames, size_t most);
struct long_names source_index_long_names(struct source_index *index,
                                          struct source_function *function);
