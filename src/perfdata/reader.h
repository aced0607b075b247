/* Walks the records of a stream. It checks seals, steps over damage and notes where that was. One
 * thread at a time; several readers may share a seekable stream. */
#pragma once

#include "base/error.h"
#include "event/event_desc.h"
#include "perfdata/format.h"
#include "perfdata/view.h"

/* Records that are made while they are read. */
struct record_source {
    /* Copies up to `size` bytes, waiting for some; 0 at the end. */
    size_t (*read)(void *context, uint8_t *buffer, size_t size);
    /* Whether `read` would return at once. */
    bool (*is_ready)(void *context);
    void (*destroy)(void *context); /* NULL if the stream does not own it */
    void *context;
};

struct stream {
    int fd; /* -1 for a capture */
    struct record_source source;
    bool seekable, swap;
    bool sealed;         /* all of it lies in blocks with checksums */
    uint64_t start, end; /* positions; `end` is UINT64_MAX if unknown */
    uint64_t file_size;  /* of a pipe, that of `head` */
    uint8_t *head;       /* the start of a pipe, which was read ahead; owned */
    struct bytes view;   /* the whole file, or empty; owned */
};

/* Bytes that were left out. */
struct gap {
    uint64_t from, until;
    bool cut; /* the stream ends inside a record */
};

typedef VECTOR(struct gap) gap_list;

struct reader {
    const uint8_t *at;
    const uint8_t *limit; /* what lies before it is loaded, and verified if it can be */
    bool swap;

    const struct stream *stream;
    const struct event_table *events;
    uint64_t stop;         /* no record, or block, that starts here or later is read */
    const uint8_t *buffer; /* `copy`, or a part of the stream's view */
    uint8_t *copy;
    struct view_trail trail;
    size_t filled;
    uint64_t buffer_position;
    bool drained;
    int failure; /* errno of a failed read */

    bool sealed;
    uint64_t block_end;
    struct seal seal; /* the latest */
    gap_list gaps;
};

/* `events` tells records from damage, and may grow meanwhile. */
void reader_init(struct reader *reader, const struct stream *stream,
                 const struct event_table *events, uint64_t start, uint64_t stop);
void reader_deinit(struct reader *reader);
/* Gives back the memory that reading needs, and keeps what was found. */
void reader_unload(struct reader *reader);

/* For work in parts: a new reader at `other`'s position takes on its place within a block; and
 * `reader` takes on what `part` found, and moves to `position`. */
void reader_continue(struct reader *reader, const struct reader *other);
void reader_absorb(struct reader *reader, const struct reader *part, uint64_t position);

/* Makes the record that was just read the next one again. */
static inline void reader_unread(struct reader *reader, struct record record)
{
    reader->at -= record.size;
}

/* Where the next record starts. */
static inline uint64_t reader_position(const struct reader *reader)
{
    return reader->buffer_position + (uint64_t)(reader->at - reader->buffer);
}

bool reader_next_slowly(struct reader *reader, struct record *record);

/* False at the end. The record is valid until the next call on the reader. */
static ALWAYS_INLINE bool reader_next(struct reader *reader, struct record *record)
{
    ptrdiff_t left = reader->limit - reader->at;
    if (LIKELY(left >= RECORD_HEADER_SIZE)) {
        *record = record_at(reader->at, reader->swap);
        if (LIKELY(record->type == PERF_RECORD_SAMPLE && record->size >= RECORD_HEADER_SIZE &&
                   !(record->size % 8) && record->size <= left)) {
            reader->at += record->size;
            return true;
        }
    }
    return reader_next_slowly(reader, record);
}

/* Takes the bytes that follow an AUXTRACE or TRACING_DATA record, into `copy` unless it is NULL. */
struct output;
bool reader_take_payload(struct reader *reader, uint64_t size, struct output *copy);
/* From an arbitrary position, moves to where a record or block most likely starts. */
void reader_synchronise(struct reader *reader);
/* Whether the next record would have to be waited for. */
bool reader_would_wait(const struct reader *reader);

/* How far seals are looked for where no header says where the records start. */
#define SEAL_SEARCH_WITHOUT_HEADER ((size_t)16 << 20)

/* Finds the first valid seal in `data`, which lies at `data_position` in its file, and gives where
 * it is now. */
bool seal_search(struct bytes data, uint64_t data_position, uint64_t *position);
