/* The machine code of a part of an image. Safe across threads. */
#pragma once

#include "base/arch.h"
#include "image/image.h"

struct code {
    struct bytes bytes; /* live as long as the store */
    uint64_t address;   /* the link address of the first byte */
    enum arch arch;     /* of the binary, which need not be that of its recording */
};

/* The code between two offsets, cut where its segment ends. Returns NULL, or else a phrase that
 * says why there is none and what to do about it. */
const char *image_code(struct image *image, uint64_t start, uint64_t end, struct code *code);

/* A time, in seconds since 1970, by which the binary had been built: its own while it is still in
 * place, else the recording's. 0 if unknown. */
int64_t image_built_by(struct image *image);
