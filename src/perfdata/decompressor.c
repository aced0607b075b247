#include "perfdata/decompressor.h"

#include <zstd.h>

#include "base/memory.h"

#define BUFFER_SIZE ((size_t)256 << 10)

void decompressor_feed(struct decompressor *decompressor, struct record record, bool swap)
{
    if (!decompressor->stream) {
        decompressor->stream = ZSTD_createDStream();
        if (!decompressor->stream)
            memory_exhausted(BUFFER_SIZE);
        decompressor->buffer = xmalloc(BUFFER_SIZE);
    }
    struct cursor body = record_body(record, swap);
    decompressor->input =
        record.type == RECORD_COMPRESSED2 ? cursor_split(&body, cursor_u64(&body)) : body;
    decompressor->failed |= body.failed;
    decompressor->total_input += record.size;
    decompressor->produced = 0;
}

void decompressor_restart(struct decompressor *decompressor)
{
    if (decompressor->stream)
        ZSTD_DCtx_reset(decompressor->stream, ZSTD_reset_session_only);
    decompressor->at = decompressor->filled = 0;
    decompressor->may_have_more = false;
    decompressor->input.at = decompressor->input.end;
}

static bool give_up(struct decompressor *decompressor, bool *reason)
{
    *reason = true;
    decompressor_restart(decompressor);
    return false;
}

static bool produce(struct decompressor *decompressor)
{
    if (!cursor_left(&decompressor->input) && !decompressor->may_have_more)
        return false;
    decompressor->filled -= decompressor->at;
    memmove(decompressor->buffer, decompressor->buffer + decompressor->at, decompressor->filled);
    decompressor->at = 0;
    ZSTD_inBuffer input = {decompressor->input.at, cursor_left(&decompressor->input), 0};
    ZSTD_outBuffer output = {decompressor->buffer, BUFFER_SIZE, decompressor->filled};
    if (ZSTD_isError(ZSTD_decompressStream(decompressor->stream, &output, &input)))
        return give_up(decompressor, &decompressor->failed);
    cursor_take(&decompressor->input, input.pos);
    decompressor->produced += output.pos - decompressor->filled;
    decompressor->total_produced += output.pos - decompressor->filled;
    decompressor->filled = output.pos;
    decompressor->may_have_more = output.pos == output.size;
    if (decompressor->produced > LARGEST_DECOMPRESSED ||
        decompressor->total_produced >
            LARGEST_DECOMPRESSED + decompressor->total_input * LARGEST_COMPRESSION_RATIO)
        return give_up(decompressor, &decompressor->too_large);
    return true;
}

bool decompressor_next(struct decompressor *decompressor, struct record *record)
{
    do {
        size_t left = decompressor->filled - decompressor->at;
        if (left < RECORD_HEADER_SIZE)
            continue;
        *record = record_at(decompressor->buffer + decompressor->at, decompressor->input.swap);
        if (record->size < RECORD_HEADER_SIZE || !record->type)
            return give_up(decompressor, &decompressor->failed);
        if (record->size <= left) {
            decompressor->at += record->size;
            return true;
        }
    } while (produce(decompressor));
    return false;
}

bool decompressor_is_mid_record(const struct decompressor *decompressor)
{
    return decompressor->filled > decompressor->at;
}

void decompressor_deinit(struct decompressor *decompressor)
{
    ZSTD_freeDStream(decompressor->stream);
    free(decompressor->buffer);
    *decompressor = (struct decompressor){0};
}
