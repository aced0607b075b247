/* The text of source files, each read once. A zeroed set is empty. One thread at a time. */
#pragma once

#include "base/interner.h"
#include "base/vector.h"

struct source_file {
    const char *path;    /* as the debug information has it */
    const char *problem; /* why it has no lines, or NULL */
    int64_t modified;    /* seconds since 1970 */
    char *text;
    VECTOR(const char *) lines;
};

/* Where files are, if not where they were compiled: the first `strip` names of a path give way to
 * `prefix`, as in objdump. A file that is not there is looked for under `root`, then in place. */
struct source_places {
    const char *prefix, *root; /* may be NULL */
    uint64_t strip;
};

struct source_files {
    struct source_places places;
    struct interner paths;
    VECTOR(struct source_file) list;
};

/* Valid until the next call; its lines live as long as the set. */
const struct source_file *source_files_get(struct source_files *files, const char *path);
void source_files_deinit(struct source_files *files);
