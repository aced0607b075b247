/* A folder that is filled under a temporary name and takes its own only when whole: what
 * base/destination.h is for a file. */
#pragma once

#include "base/error.h"

struct staging {
    char *path;
    char *temporary; /* NULL once it is finished */
    bool is_inside;  /* `path` cannot be replaced, so the temporary folder is made in it */
};

/* `path` must be absent or an empty folder. The staging must be zeroed. */
MUST_CHECK struct error *staging_open(struct staging *staging, const char *path);
MUST_CHECK struct error *staging_finish(struct staging *staging);
/* Removes a folder that was not finished. */
void staging_deinit(struct staging *staging);

/* Removes a temporary file, or a temporary folder with its contents. Safe in a signal handler. */
void staging_remove(const char *temporary);
