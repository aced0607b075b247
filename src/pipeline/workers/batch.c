#include "pipeline/workers/batch.h"

#include <errno.h>

#include "base/file.h"

/* About what stays in a core's own cache between the copy and its use. */
#define BATCH_SIZE ((uint64_t)384 << 10)
/* Runs that lie this close are read with one call. */
#define LARGEST_HOLE 1024
/* Less than this is cheaper to copy than to map. */
#define SMALLEST_MAPPED ((size_t)48 << 10)
/* With more, so many threads run at once that their bits are seldom apart. */
#define MOST_RUNS_COMPARED 128

static int compare_places(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    return a->store != b->store ? COMPARE(a->store, b->store) : COMPARE(a->position, b->position);
}

/* Runs come as a few long ascending stretches, one for each ring and round, so merging neighbouring
 * stretches sorts them in a few passes. */
static void sort_by_first_moment(run_list *runs)
{
    struct run *from = runs->items, *to = xreallocarray(NULL, runs->count, sizeof *to);
    for (size_t merges = 2; merges > 1;) {
        merges = 0;
        for (size_t start = 0, end; start < runs->count; start = end, merges++) {
            size_t middle = start + 1;
            while (middle < runs->count && from[middle].first >= from[middle - 1].first)
                middle++;
            end = MIN(middle + 1, runs->count);
            while (end < runs->count && from[end].first >= from[end - 1].first)
                end++;
            for (size_t a = start, b = middle, at = start; at < end; at++)
                to[at] = b == end || (a < middle && from[a].first <= from[b].first) ? from[a++]
                                                                                    : from[b++];
        }
        struct run *sorted = to;
        to = from;
        from = sorted;
    }
    free(to);
    runs->items = from;
    runs->capacity = runs->count;
}

void batcher_start_window(struct batcher *batcher)
{
    run_list *pending = &batcher->recording->scanner->scan.runs;
    uint64_t until = batcher->recording->scanner->until;
    /* Most runs are due, so the lists change places and the rest is handed back. */
    run_list all = *pending;
    *pending = batcher->runs;
    pending->count = batcher->carried.count = batcher->next = 0;
    size_t due = 0;
    vector_for_each (run, &all) {
        if (run->last >= until) {
            vector_push(pending, *run);
            vector_last(pending)->first = MAX(run->first, until);
        }
        if (run->first < until) {
            all.items[due++] = *run;
            batcher->bytes_total += run->size;
        }
    }
    batcher->runs = all;
    batcher->runs.count = due;
    if (batcher->ordered)
        sort_by_first_moment(&batcher->runs);
}

bool batcher_next(struct batcher *batcher, struct batch *batch)
{
    if (batcher_is_empty(batcher))
        return false;
    batch->number = batcher->batches++;
    batch->runs.count = 0;
    /* Each carried run is loaded again, so with many CPUs the batch grows to keep that a small
     * part. */
    uint64_t wanted = MAX(BATCH_SIZE, 2 * batcher->carried.count * LARGEST_RUN), size = 0;
    vector_for_each (run, &batcher->carried)
        vector_push(&batch->runs, *run);
    const struct run *next = &batcher->runs.items[batcher->next];
    const struct run *end = batcher->runs.items + batcher->runs.count;
    /* Records of one moment stay in the order of the recording only within a batch. */
    for (; next < end && (size < wanted || (batcher->ordered && next->first == next[-1].first &&
                                            size < 64 * wanted));
         next++) {
        vector_push(&batch->runs, *next);
        size += next->size;
    }
    batcher->next = (size_t)(next - batcher->runs.items);
    batcher->bytes_done += size;
    batch->until = batcher->ordered && next < end ? MAX(next->first, next[-1].first + 1)
                                                  : batcher->recording->scanner->until;
    batcher->carried.count = 0;
    vector_for_each (run, &batch->runs) {
        if (batcher->ordered && run->last >= batch->until) {
            vector_push(&batcher->carried, *run);
            vector_last(&batcher->carried)->first = batch->until;
        }
    }
    return true;
}

void batcher_deinit(struct batcher *batcher)
{
    vector_deinit(&batcher->runs);
    vector_deinit(&batcher->carried);
}

static const uint8_t *in_memory(const struct recording *recording, const struct run *run)
{
    return run->store == STORE_SPOOL ? spool_find(&recording->scanner->spool, run->position) : NULL;
}

/* The number of runs, from `first` on, that one read covers. */
static size_t count_neighbours(const struct run *first, const struct run *end)
{
    const struct run *run = first + 1;
    while (run < end && run->store == first->store &&
           run->position - (run[-1].position + run[-1].size) <= LARGEST_HOLE &&
           (run->store != STORE_SPOOL ||
            run->position / SPOOL_CHUNK_SIZE == first->position / SPOOL_CHUNK_SIZE))
        run++;
    return (size_t)(run - first);
}

struct error *batch_load(struct batch *batch, const struct recording *recording)
{
    vector_sort(&batch->runs, compare_places);
    size_t room = 0;
    vector_for_each (run, &batch->runs)
        room += in_memory(recording, run) ? 0 : run->size + LARGEST_HOLE;
    vector_reserve(&batch->buffer, room);
    uint8_t *free_space = batch->buffer.items;
    batch->lanes.count = 0;
    const struct run *end = batch->runs.items + batch->runs.count;
    for (const struct run *first = batch->runs.items; first < end;) {
        const struct run *last = first + count_neighbours(first, end) - 1;
        size_t size = last->position + last->size - first->position;
        const uint8_t *data = in_memory(recording, first);
        if (!data && first->store != STORE_SPOOL && size >= SMALLEST_MAPPED) {
            struct bytes view = recording->scanner->file.streams.items[first->store].view;
            data = view.size ? view_at(view, first->position, size, &batch->trail) : NULL;
        }
        if (!data) {
            int fd = first->store == STORE_SPOOL
                         ? recording->scanner->spool.scratch
                         : recording->scanner->file.streams.items[first->store].fd;
            ssize_t count = pread_fully(fd, free_space, size, first->position);
            if (count < 0)
                return error_system(errno, "cannot read %s", recording->name);
            if ((size_t)count < size)
                return perf_file_shrank(&recording->scanner->file);
            data = free_space;
            free_space += size;
        }
        for (const struct run *run = first; run <= last; run++) {
            const uint8_t *start = data + (run->position - first->position);
            vector_push(&batch->lanes,
                        (struct lane){start, start + run->size, 0, run->position + run->size});
        }
        first = last + 1;
    }
    return NULL;
}

void batch_find_lone_lanes(struct batch *batch)
{
    const struct run *runs = batch->runs.items;
    for (size_t i = 0; batch->runs.count <= MOST_RUNS_COMPARED && i < batch->runs.count; i++) {
        bool alone = true;
        for (size_t other = 0; alone && other < batch->runs.count; other++)
            alone = other == i || !(runs[i].threads & runs[other].threads) ||
                    runs[other].last < runs[i].first || runs[i].last < runs[other].first;
        batch->lanes.items[i].alone = alone;
    }
}

void batch_deinit(struct batch *batch)
{
    vector_deinit(&batch->runs);
    vector_deinit(&batch->lanes);
    vector_deinit(&batch->buffer);
    view_trail_release(&batch->trail);
}
