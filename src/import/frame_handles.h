/* Numbers the different frames of an imported profile, and describes each in a record when it first
 * comes. Frames are known by a digest, so no name is kept. */
#pragma once

#include "base/output.h"
#include "base/table.h"
#include "import/text.h"

#define MOST_QUEUED_FRAMES 32
#define HANDLE_IN_KERNEL (1u << 31)

struct imported_frame {
    struct text function; /* empty if unknown */
    struct text object, file;
    uint32_t line;
    uint64_t address; /* only to tell the kernel's code; may be 0 */
};

struct frame_handle {
    struct digest key;
    uint32_t handle; /* the frame's number plus 1, with HANDLE_IN_KERNEL */
};

struct queued_frame {
    struct digest digest;
    size_t start, object, file, end; /* offsets in `keys` */
    uint32_t line;
    bool in_kernel;
    uint32_t *handle;
};

struct frame_handles {
    struct output *records;
    bool shortens_signatures;
    TABLE(struct frame_handle) known;
    size_t name_bytes;
    struct output keys;
    struct queued_frame queue[MOST_QUEUED_FRAMES];
    size_t queued;
};

/* Sets `*handle` by the next flush. Frames wait so that their misses of the cache overlap. Says
 * which limit the frame is past, or NULL. */
const char *frame_handles_queue(struct frame_handles *handles, const struct imported_frame *frame,
                                uint32_t *handle);
void frame_handles_flush(struct frame_handles *handles);
void frame_handles_deinit(struct frame_handles *handles);
