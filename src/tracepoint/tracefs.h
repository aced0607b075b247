/* The tracepoints in this machine's tracefs. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

/* Adds "system:name", sorted, for each tracepoint that the two globs match. */
MUST_CHECK struct error *tracefs_match(const char *system_glob, const char *name_glob,
                                       string_list *tracepoints);
/* One of the files of the tracepoint "system:name", such as "format", for the caller to free. */
MUST_CHECK struct error *tracefs_read(const char *tracepoint, const char *file, char **text);
MUST_CHECK struct error *tracefs_id(const char *tracepoint, uint64_t *id);
/* Whether it is a uprobe or a kprobe, and not built into the kernel. */
bool tracefs_is_probe(const char *tracepoint);
