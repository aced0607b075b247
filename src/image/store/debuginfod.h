/* Files from the servers in DEBUGINFOD_URLS. libdebuginfod brings curl and TLS with it, so it is
 * loaded only when that is set. Safe across threads. */
#pragma once

#include "image/image.h"

enum debuginfod_kind {
    DEBUGINFOD_DEBUG_FILE,
    DEBUGINFOD_EXECUTABLE,
};

/* The path of the file in debuginfod's own cache, for the caller to free; else NULL. */
char *debuginfod_fetch(struct image *image, struct bytes id, enum debuginfod_kind kind);
