/* The records inside COMPRESSED records. They form one zstd stream, and may straddle the outer
 * records. A zeroed decompressor is ready. */
#pragma once

#include "base/error.h"
#include "event/record.h"

/* One outer record of 64 KB could otherwise stand for 2 GB. */
#define LARGEST_DECOMPRESSED ((uint64_t)256 << 20)
#define LARGEST_COMPRESSION_RATIO 2000

struct decompressor {
    struct ZSTD_DCtx_s *stream;
    uint8_t *buffer;
    size_t at, filled;
    struct cursor input;
    uint64_t produced, total_produced, total_input;
    bool may_have_more;
    bool failed;    /* some of the data could not be decoded */
    bool too_large; /* it went past one of the limits */
};

/* The record must stay valid until decompressor_next gives false. */
void decompressor_feed(struct decompressor *decompressor, struct record record, bool swap);
/* The next inner record, valid until the next call. */
bool decompressor_next(struct decompressor *decompressor, struct record *record);
/* Forgets the stream, after a gap in it. Reading resumes if a record starts a new frame. */
void decompressor_restart(struct decompressor *decompressor);
/* Whether part of a record is left over. */
bool decompressor_is_mid_record(const struct decompressor *decompressor);
void decompressor_deinit(struct decompressor *decompressor);
