/* The source lines of the code in a jitdump. A zeroed one is empty. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/vector.h"
#include "image/image.h"

struct jit_line {
    uint32_t offset, line; /* it holds from that offset in its code to the next line's */
    const char *file;
};

/* The lines of one piece of code. */
struct jit_line_run {
    uint32_t first, count;
};

struct jit_lines {
    VECTOR(struct jit_line) lines;
    struct arena files;
    uint32_t shift; /* what the runtime adds to each line's address */
    /* A record of lines comes before the record of its code. */
    struct jit_line_run waiting;
    uint64_t waiting_address;
};

/* `record` starts after its time. One that is damaged or out of order gives no lines. */
void jit_lines_read(struct jit_lines *lines, struct cursor record);
/* The lines of the code that has just been loaded at `address`. */
struct jit_line_run jit_lines_claim(struct jit_lines *lines, uint64_t address);
bool jit_lines_find(const struct jit_lines *lines, struct jit_line_run run, uint64_t offset,
                    struct source_frame *frame);
void jit_lines_deinit(struct jit_lines *lines);
