/* Lists and removes the entries of the build-id cache. */
#pragma once

#include "base/error.h"

struct cache_entry {
    const char *id;
    const char *path; /* of the binary, or a name such as "[vdso]" */
    int64_t used;     /* when a recording last needed it, in seconds since 1970 */
};

/* True to remove the entry. The working directory is not the caller's meanwhile. */
typedef bool cache_visitor(void *context, const struct cache_entry *entry);

/* Visits the entries by path; `folder` need not exist. It removes only files that stint or perf
 * put there, and follows no link below `folder`. Only for a process with one thread. */
MUST_CHECK struct error *cache_visit(const char *folder, cache_visitor *visit, void *context);
