/* Holds records that cannot be read from their source again (from a pipe, or decompressed) until
 * their turn comes. Past a few dozen megabytes they go to a temporary file. One writer, or many
 * readers. A zeroed spool is empty. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define SPOOL_CHUNK_SIZE ((size_t)1 << 20)

struct spool_chunk {
    uint8_t *data; /* NULL once spilled or released */
    uint64_t last_moment;
    bool spilled;
};

struct spool {
    VECTOR(struct spool_chunk) chunks; /* from chunk number `first_chunk` on */
    uint64_t first_chunk;
    size_t used; /* of the last chunk */
    size_t in_memory;
    uint8_t *spare;
    bool has_scratch;
    int scratch;
    struct error *error; /* of a failed spill; the chunk stays in memory */
};

/* Room for one record, whose position in the spool goes to `position`. Positions in different
 * chunks are never adjacent. */
uint8_t *spool_append(struct spool *spool, size_t size, uint64_t *position);
/* The latest record has this moment. */
static inline void spool_note_moment(struct spool *spool, uint64_t moment)
{
    struct spool_chunk *chunk = vector_last(&spool->chunks);
    chunk->last_moment = MAX(chunk->last_moment, moment);
}
/* The bytes at `position`, or NULL if they must be read from `scratch` at that offset. */
const uint8_t *spool_find(const struct spool *spool, uint64_t position);
/* Frees the chunks that hold only moments before `until`. */
void spool_release(struct spool *spool, uint64_t until);
void spool_deinit(struct spool *spool);
