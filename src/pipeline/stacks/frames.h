/* The names of a location. Nothing is cached here, so ask once for each location_id. Safe across
 * threads. */
#pragma once

#include "pipeline/stacks/catalog.h"

/* A location that is inlined more deeply loses its innermost frames. */
#define MOST_INLINED_FRAMES 64

struct frame {
    const char *function; /* NULL if unknown; a marker has a name such as "[truncated]" */
    uint64_t start;       /* the offset of the symbol that holds the location */
    const char *file;     /* NULL unless FRAMES_LINES was asked for and it is known */
    uint32_t line;
    bool inlined;
    bool made_up; /* a function range of a stripped binary, named by its offset */
    /* What tells it from other functions of its name, as in a source_frame. */
    const char *mangled;
    struct source_function *origin;
};

enum frame_detail {
    FRAMES_INLINED = 1,
    FRAMES_LINES = 2,
    FRAMES_NAMELESS = 4, /* no symbol is looked up, for a view that shows only objects */
};

/* Fills `frames`, innermost first, and returns their number. The last is the real function. */
size_t location_frames(const struct location *location, unsigned detail,
                       struct frame frames[MOST_INLINED_FRAMES]);
struct frame location_function(const struct location *location);
/* Whether it is [off-cpu] or [runnable], also as a name in an export that is read back. */
bool location_is_wait(const struct location *location);

/* Whether a user who asks for `wanted` means the function that is shown as `name`, or one of those
 * that were folded into it. */
bool function_is_called(const char *name, const char *wanted);

/* The object as report names it, and as script does. "[unknown]" without an image. */
const char *location_object_name(const struct location *location);
const char *location_object_path(const struct location *location);
/* What report prints in brackets before a symbol: k for the kernel, . for user code. */
char location_level(const struct location *location);
