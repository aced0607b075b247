#include "pipeline/scan/tap.h"

#include "pipeline/scan/scanner.h"

static void replay_description(const struct recording *recording, struct record_tap tap)
{
    const struct stream *stream = recording->scanner->reader.stream;
    uint64_t end = reader_position(&recording->scanner->reader);
    CLEANUP(reader_deinit) struct reader reader;
    reader_init(&reader, stream, &recording->info.events, stream->start, UINT64_MAX);
    for (struct record record; reader_next(&reader, &record) && reader_position(&reader) <= end;) {
        tap.take(tap.context, record, reader_position(&reader) - record.size);
        struct cursor body = record_body(record, reader.swap);
        if (record.type == RECORD_TRACING_DATA)
            reader_take_payload(&reader, cursor_u32(&body), NULL);
    }
}

void recording_tap(struct recording *recording, struct record_tap tap)
{
    recording->scanner->tap = tap;
    if (recording->scanner->reader.stream->seekable)
        replay_description(recording, tap);
}

void recording_accept_counts(struct recording *recording)
{
    recording->scanner->accepts_counts = true;
}
