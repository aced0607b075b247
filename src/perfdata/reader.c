#include "perfdata/reader.h"

#include <errno.h>
#include <poll.h>

#include "base/file.h"
#include "base/output.h"
#include "event/side_record.h"

#define BUFFER_SIZE ((size_t)512 << 10)
/* Small enough that the copy is still in the cache when it is walked. */
#define READ_SIZE ((size_t)192 << 10)
/* So many sound records in a row are taken as proof of a record boundary. */
#define PROOF_RECORDS 3
#define PATIENCE_MS 50
#define MOST_GAPS 100000

void reader_init(struct reader *reader, const struct stream *stream,
                 const struct event_table *events, uint64_t start, uint64_t stop)
{
    uint8_t *copy = stream->view.size ? NULL : xmalloc(BUFFER_SIZE);
    const uint8_t *buffer = copy ? copy : stream->view.data;
    *reader = (struct reader){.at = buffer,
                              .limit = buffer,
                              .swap = stream->swap,
                              .stream = stream,
                              .events = events,
                              .stop = stop,
                              .buffer = buffer,
                              .copy = copy,
                              .buffer_position = start,
                              .sealed = stream->sealed,
                              .block_end = start};
}

void reader_unload(struct reader *reader)
{
    free(TAKE(reader->copy));
    view_trail_release(&reader->trail);
}

void reader_deinit(struct reader *reader)
{
    reader_unload(reader);
    vector_deinit(&reader->gaps);
}

static size_t loaded(const struct reader *reader)
{
    return reader->filled - (size_t)(reader->at - reader->buffer);
}

static ssize_t read_some(const struct stream *stream, uint8_t *into, size_t size, uint64_t position)
{
    if (stream->source.read)
        return (ssize_t)stream->source.read(stream->source.context, into, size);
    if (stream->seekable)
        return pread_fully(stream->fd, into, MIN(size, stream->end - MIN(position, stream->end)),
                           position);
    if (position < stream->file_size) {
        size = MIN(size, stream->file_size - position);
        memcpy(into, stream->head + position, size);
        return (ssize_t)size;
    }
    ssize_t count;
    while ((count = read(stream->fd, into, size)) < 0 && errno == EINTR)
        continue;
    return count;
}

static void load_from_view(struct reader *reader)
{
    const struct stream *stream = reader->stream;
    uint64_t end = MIN(stream->end, stream->view.size), start = MIN(reader->buffer_position, end);
    reader->filled = MIN(end - start, BUFFER_SIZE);
    reader->drained = reader->filled == end - start;
    reader->buffer = view_at(stream->view, start, reader->filled, &reader->trail);
}

static void load_copy(struct reader *reader, size_t size)
{
    reader->filled = loaded(reader);
    memmove(reader->copy, reader->at, reader->filled);
    while (reader->filled < size && !reader->drained) {
        ssize_t count = read_some(reader->stream, reader->copy + reader->filled,
                                  MIN(READ_SIZE, BUFFER_SIZE - reader->filled),
                                  reader->buffer_position + reader->filled);
        if (count < 0)
            reader->failure = errno;
        reader->drained = count <= 0;
        reader->filled += (size_t)MAX(count, 0);
    }
}

/* Whether `size` bytes are loaded at `at`, which may move. */
static bool load(struct reader *reader, size_t size)
{
    if (loaded(reader) >= size || reader->drained)
        return loaded(reader) >= size;
    reader->buffer_position = reader_position(reader);
    if (reader->copy)
        load_copy(reader, size);
    else
        load_from_view(reader);
    reader->at = reader->limit = reader->buffer;
    return reader->filled >= size;
}

static void note_gap(struct reader *reader, uint64_t from, uint64_t until, bool cut)
{
    struct gap *last = reader->gaps.count ? vector_last(&reader->gaps) : NULL;
    if (last && (last->until >= from || reader->gaps.count == MOST_GAPS))
        last->until = MAX(until, last->until);
    else
        vector_push(&reader->gaps, (struct gap){from, until, cut});
}

void reader_continue(struct reader *reader, const struct reader *other)
{
    reader->sealed = other->sealed;
    reader->block_end = other->block_end;
    reader->seal = other->seal;
}

void reader_absorb(struct reader *reader, const struct reader *part, uint64_t position)
{
    vector_for_each (gap, &part->gaps)
        note_gap(reader, gap->from, gap->until, gap->cut);
    if (part->seal.position)
        reader_continue(reader, part);
    reader->failure = reader->failure ? reader->failure : part->failure;
    reader->at = reader->limit = reader->buffer;
    reader->buffer_position = position;
    reader->filled = 0;
    reader->drained = true;
}

static bool parse_seal(const uint8_t *data, struct seal *seal)
{
    struct record record = record_at(data, false);
    if (record.type != EXTENSION_RECORD || record.misc ||
        (record.size != SEAL_RECORD_SIZE && record.size != EXTENSION_SMALLEST))
        return false;
    struct extension extension = extension_of(record, false);
    if (extension.kind != EXTENSION_SEAL || cursor_left(&extension.payload) != sizeof *seal)
        return false;
    memcpy(seal, extension.payload.at, sizeof *seal);
    return seal->size <= SEAL_LARGEST_BLOCK;
}

static bool seal_holds(const uint8_t *data, const struct seal *seal)
{
    const size_t covered = sizeof *seal - sizeof seal->checksum;
    return hash_bytes(data + SEAL_RECORD_SIZE - covered, covered + seal->size) == seal->checksum;
}

/* Moves `*at` on to what looks like a seal. */
static bool next_seal(struct bytes data, size_t *at, struct seal *seal)
{
    const size_t magic_at = offsetof(struct extension_header, magic);
    for (; *at + SEAL_RECORD_SIZE <= data.size; ++*at) {
        const uint8_t *magic =
            memmem(data.data + *at + magic_at, data.size - *at - magic_at, EXTENSION_MAGIC, 8);
        if (!magic)
            break;
        *at = (size_t)(magic - data.data) - magic_at;
        if (*at + SEAL_RECORD_SIZE <= data.size && parse_seal(data.data + *at, seal))
            return true;
    }
    return false;
}

bool seal_search(struct bytes data, uint64_t data_position, uint64_t *position)
{
    struct seal seal, next;
    for (size_t at = 0; next_seal(data, &at, &seal); at++) {
        size_t size = SEAL_RECORD_SIZE + seal.size, left = data.size - at;
        /* A sample may have copied a seal from the memory of a running stint. So one that is not in
         * its place, as after bytes were taken out, counts only with its successor. */
        bool belongs =
            seal.position == data_position + at ||
            (size + SEAL_RECORD_SIZE <= left && parse_seal(data.data + at + size, &next) &&
             next.position == seal.position + size);
        if (belongs && (size > left || seal_holds(data.data + at, &seal))) {
            *position = data_position + at;
            return true;
        }
    }
    return false;
}

static bool at_seal(struct reader *reader, struct seal *seal)
{
    if (!load(reader, SEAL_RECORD_SIZE) || !parse_seal(reader->at, seal))
        return false;
    if (load(reader, SEAL_RECORD_SIZE + seal->size))
        return seal_holds(reader->at, seal);
    /* The stream ends inside this block, so the checksum cannot help. Its whole records are kept,
     * unless another seal in it shows that its size is what is wrong. */
    struct bytes rest = {reader->at + SEAL_RECORD_SIZE, loaded(reader) - SEAL_RECORD_SIZE};
    return !next_seal(rest, &(size_t){0}, &(struct seal){0});
}

static bool is_framed(struct record record)
{
    /* The kernel pads its records; tools do not always. */
    return record.type && record.size >= RECORD_HEADER_SIZE &&
           (record.type != PERF_RECORD_SAMPLE || !(record.size % 4));
}

static bool is_sound(const struct reader *reader, struct record record)
{
    if (record.type == PERF_RECORD_SAMPLE) {
        const struct event_desc *event = event_table_identify(reader->events, record);
        struct sample sample;
        return event && sample_decode(&sample, event, record);
    }
    struct side_record side;
    return !record_is_from_kernel(record.type) ||
           (side_record_decode(&side, reader->events, record) && !(record.size % 8) && side.event &&
            record.size >= RECORD_HEADER_SIZE + side.event->trailer.size);
}

static bool at_record(struct reader *reader)
{
    size_t offset = 0;
    for (int proven = 0; proven < PROOF_RECORDS; proven++) {
        if (!load(reader, offset + RECORD_HEADER_SIZE))
            return proven && loaded(reader) == offset;
        struct record record = record_at(reader->at + offset, reader->swap);
        if (!record_is_known(record.type) || !is_framed(record) ||
            !load(reader, offset + record.size) ||
            !is_sound(reader, record_at(reader->at + offset, reader->swap)))
            return false;
        offset += record.size;
    }
    return true;
}

void reader_synchronise(struct reader *reader)
{
    struct seal seal;
    for (; load(reader, RECORD_HEADER_SIZE); reader->at++) {
        if (record_is_known(load_u32(reader->at, reader->swap)) &&
            (reader->sealed ? at_seal(reader, &seal) : at_record(reader)))
            break;
    }
    if (loaded(reader) < RECORD_HEADER_SIZE)
        reader->at += loaded(reader);
    reader->limit = reader->at;
    reader->block_end = reader_position(reader);
}

static void skip_damage(struct reader *reader, bool may_be_cut)
{
    uint64_t from = reader_position(reader);
    reader->at++;
    reader_synchronise(reader);
    note_gap(reader, from, reader_position(reader), may_be_cut && !loaded(reader));
}

/* False if there was damage instead, which has been skipped. */
static bool enter_block(struct reader *reader)
{
    struct seal seal;
    reader->sealed = true;
    if (!at_seal(reader, &seal)) {
        skip_damage(reader, loaded(reader) < SEAL_RECORD_SIZE);
        return false;
    }
    /* Bytes were taken out or put in, at least one whole block of them. */
    uint64_t expected = reader->seal.position + SEAL_RECORD_SIZE + reader->seal.size;
    if (reader->seal.position && seal.position != expected)
        note_gap(reader, reader_position(reader), reader_position(reader), false);
    reader->seal = seal;
    reader->block_end = reader_position(reader) + SEAL_RECORD_SIZE + seal.size;
    return true;
}

/* A type that we do not know is a record only if another one follows it. */
static bool is_followed_well(struct reader *reader, struct record record)
{
    if (reader->sealed || !load(reader, (size_t)record.size + RECORD_HEADER_SIZE))
        return reader->sealed || loaded(reader) == record.size;
    struct record next = record_at(reader->at + record.size, reader->swap);
    return is_framed(next) && (next.type == record.type || next.type <= UINT16_MAX);
}

bool reader_next_slowly(struct reader *reader, struct record *record)
{
    for (;;) {
        uint64_t position = reader_position(reader);
        bool between_blocks = position >= reader->block_end;
        if (between_blocks && (position >= reader->stop || reader->seal.flags & SEAL_IS_LAST))
            return false;
        if (!load(reader, RECORD_HEADER_SIZE) && !loaded(reader))
            return false;
        struct seal seal;
        bool whole = loaded(reader) >= RECORD_HEADER_SIZE;
        if (whole) {
            *record = record_at(reader->at, reader->swap);
            whole = load(reader, record->size);
        }
        bool seal_expected =
            reader->sealed || (whole && record->size >= SEAL_RECORD_SIZE &&
                               parse_seal(reader->at, &seal) && seal.position == position);
        if (between_blocks && seal_expected && !enter_block(reader))
            continue;
        if (!whole || !is_framed(*record) ||
            (!record_is_known(record->type) && !is_followed_well(reader, *record))) {
            skip_damage(reader, !whole);
            continue;
        }
        record->data = reader->at;
        uint64_t safe = (reader->sealed ? reader->block_end : reader->stop) - position;
        reader->limit = reader->at + MIN(safe, loaded(reader));
        reader->at += record->size;
        return true;
    }
}

bool reader_take_payload(struct reader *reader, uint64_t size, struct output *copy)
{
    uint64_t from = reader_position(reader);
    const struct stream *stream = reader->stream;
    if (stream->seekable && !copy && size > loaded(reader) && size <= stream->end - from) {
        reader->buffer_position = from + size;
        reader->filled = size = 0;
        reader->at = reader->buffer;
    }
    while (size && load(reader, 1)) {
        size_t piece = MIN(size, loaded(reader));
        if (copy)
            output_bytes(copy, reader->at, piece);
        reader->at += piece;
        size -= piece;
    }
    reader->limit = reader->at;
    if (size)
        note_gap(reader, from, reader_position(reader), true);
    return !size;
}

bool reader_would_wait(const struct reader *reader)
{
    const struct stream *stream = reader->stream;
    if (loaded(reader) || stream->seekable || reader->drained ||
        reader_position(reader) < stream->file_size)
        return false;
    if (stream->source.read)
        return !stream->source.is_ready(stream->source.context);
    return poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1, PATIENCE_MS) == 0;
}
