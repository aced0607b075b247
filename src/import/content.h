/* The bytes of an input from its start, unpacked if it is gzip. It must not move. */
#pragma once

#include <zlib.h>

#include "base/output.h"
#include "perfdata/reader.h"

struct content {
    const char *problem; /* why it ended early; else NULL */

    int fd;
    struct output stored; /* as the file has them; zlib.avail_in of them are still to be used */
    z_stream zlib;
    bool is_gzip, in_member;
};

bool is_gzip(struct bytes head);

void content_init(struct content *content, const struct stream *stream);
/* Of `head`, and then of what is left to read in `fd`, which may be -1. */
void content_init_parts(struct content *content, struct bytes head, int fd);
/* Appends `size` bytes to a memory output, or fewer at the end, and says how many. */
size_t content_read(struct content *content, struct output *output, size_t size);
/* Drops the first `used` bytes of a memory output, and appends a piece. False at the end. */
bool content_read_on(struct content *content, struct output *buffer, size_t used);
void content_deinit(struct content *content);
