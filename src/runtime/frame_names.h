/* Numbers the named frames of one capture. A zeroed one is empty. Safe across threads. */
#pragma once

#include "base/interner.h"
#include "image/image.h"

/* The numbers below are the recorder's own. */
#define FIRST_RUNTIME_FRAME 16
/* Later frames all get one name, which says so. */
#define MOST_RUNTIME_FRAMES (1u << 20)
#define MOST_RUNTIME_NAME_BYTES ((size_t)96 << 20)

struct frame_names {
    struct interner texts;
    size_t bytes;
};

/* Equal frames get equal numbers. A name in square brackets is that of the runtime's own code, and
 * any other is the language's. */
uint32_t frame_names_add(struct frame_names *names, const struct frame_name *name);
/* The texts live as long as `names`. False if no frame has this number. */
bool frame_names_find(struct frame_names *names, uint64_t number, struct frame_name *name);
void frame_names_deinit(struct frame_names *names);
