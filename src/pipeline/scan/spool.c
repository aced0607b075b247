#include "pipeline/scan/spool.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"

#define MOST_IN_MEMORY 48

static void free_data(struct spool *spool, struct spool_chunk *chunk)
{
    free(spool->spare);
    spool->spare = TAKE(chunk->data);
    spool->in_memory--;
}

static struct error *spill_last(struct spool *spool)
{
    struct spool_chunk *chunk = vector_last(&spool->chunks);
    if (!spool->has_scratch)
        TRY(file_open_scratch(&spool->scratch));
    spool->has_scratch = true;
    uint64_t offset = (spool->first_chunk + spool->chunks.count - 1) * SPOOL_CHUNK_SIZE;
    int failure = lseek(spool->scratch, (off_t)offset, SEEK_SET) < 0
                      ? errno
                      : write_fully(spool->scratch, chunk->data, spool->used);
    if (failure)
        return error_advise(error_system(failure, "cannot keep records in a temporary file"),
                            "set TMPDIR to a folder with more room");
    chunk->spilled = true;
    free_data(spool, chunk);
    return NULL;
}

uint8_t *spool_append(struct spool *spool, size_t size, uint64_t *position)
{
    if (UNLIKELY(!spool->chunks.count || spool->used + size >= SPOOL_CHUNK_SIZE)) {
        if (spool->in_memory > MOST_IN_MEMORY && !spool->error)
            spool->error = spill_last(spool);
        uint8_t *data = spool->spare ? TAKE(spool->spare) : xmalloc(SPOOL_CHUNK_SIZE);
        vector_push(&spool->chunks, (struct spool_chunk){data});
        spool->in_memory++;
        spool->used = 0;
    }
    *position = (spool->first_chunk + spool->chunks.count - 1) * SPOOL_CHUNK_SIZE + spool->used;
    spool->used += size;
    return vector_last(&spool->chunks)->data + spool->used - size;
}

const uint8_t *spool_find(const struct spool *spool, uint64_t position)
{
    const uint8_t *data =
        spool->chunks.items[position / SPOOL_CHUNK_SIZE - spool->first_chunk].data;
    return data ? data + position % SPOOL_CHUNK_SIZE : NULL;
}

void spool_release(struct spool *spool, uint64_t until)
{
    size_t leading = 0;
    for (size_t i = 0; i + 1 < spool->chunks.count; i++) {
        struct spool_chunk *chunk = &spool->chunks.items[i];
        if (chunk->last_moment >= until)
            continue;
        if (chunk->data)
            free_data(spool, chunk);
        if (chunk->spilled)
            fallocate(spool->scratch, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                      (off_t)((spool->first_chunk + i) * SPOOL_CHUNK_SIZE), SPOOL_CHUNK_SIZE);
        chunk->spilled = false;
        leading += leading == i;
    }
    if (!leading)
        return;
    spool->first_chunk += leading;
    spool->chunks.count -= leading;
    memmove(spool->chunks.items, spool->chunks.items + leading,
            spool->chunks.count * sizeof *spool->chunks.items);
}

void spool_deinit(struct spool *spool)
{
    vector_for_each (chunk, &spool->chunks)
        free(chunk->data);
    vector_deinit(&spool->chunks);
    free(spool->spare);
    if (spool->has_scratch)
        closep(&spool->scratch);
    error_destroy(spool->error);
    *spool = (struct spool){0};
}
