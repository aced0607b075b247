#include "session/record_queue.h"

#include "perfdata/encode.h"

#include <semaphore.h>

#include "base/parallel.h"

#define BEHIND_AT ((size_t)192 << 20)
#define FULL_AT ((size_t)384 << 20)
#define MOST_SPARE 16
/* A piece this small is copied onto the one before it, rather than tying up a whole buffer. */
#define SMALL_PIECE ((size_t)64 << 10)

struct record_queue {
    /* The draining thread must never wait for a reader that has no CPU. So the lock lends it our
     * priority, and wake-ups go through semaphores: signalling a condition variable can block. */
    pthread_mutex_t lock;
    sem_t arrived, room;
    bool reader_sleeps, drainer_sleeps;
    VECTOR(struct output) pieces; /* from `first` on, they wait to be read */
    size_t first, waiting;
    VECTOR(struct output) spare;
    bool ended, abandoned;

    struct output reading; /* the reader's own */
    size_t read_at;
};

static struct output take_spare(struct record_queue *queue)
{
    return queue->spare.count ? queue->spare.items[--queue->spare.count] : OUTPUT_MEMORY;
}

/* Both are called with the lock held. */
static void sleep_on(struct record_queue *queue, sem_t *semaphore, bool *sleeps)
{
    *sleeps = true;
    pthread_mutex_unlock(&queue->lock);
    sem_wait(semaphore);
    pthread_mutex_lock(&queue->lock);
}

static void wake(sem_t *semaphore, bool *sleeps)
{
    if (*sleeps)
        sem_post(semaphore);
    *sleeps = false;
}

static void enqueue(struct record_queue *queue, struct output *records, bool ends_round)
{
    pthread_mutex_lock(&queue->lock);
    while (queue->waiting > FULL_AT && !queue->abandoned) {
        wake(&queue->arrived, &queue->reader_sleeps);
        sleep_on(queue, &queue->room, &queue->drainer_sleeps);
    }
    queue->waiting += records->size;
    if (records->size > SMALL_PIECE) {
        vector_push(&queue->pieces, *records);
        *records = take_spare(queue);
    } else {
        if (queue->first == queue->pieces.count ||
            vector_last(&queue->pieces)->size > 4 * SMALL_PIECE)
            vector_push(&queue->pieces, take_spare(queue));
        output_bytes(vector_last(&queue->pieces), records->data, records->size);
    }
    if (ends_round)
        wake(&queue->arrived, &queue->reader_sleeps);
    pthread_mutex_unlock(&queue->lock);
}

static void add(void *context, struct output *records)
{
    enqueue(context, records, false);
}

/* Even an empty round moves the reader's watermark, so that the last records do not wait for more.
 */
static struct error *end_round(void *context)
{
    struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, RECORD_HEADER_SIZE};
    enqueue(context, &(struct output){(char *)&round, sizeof round}, true);
    return NULL;
}

static bool is_behind(void *context)
{
    struct record_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    bool behind = queue->waiting > BEHIND_AT;
    pthread_mutex_unlock(&queue->lock);
    return behind;
}

struct record_sink record_queue_sink(struct record_queue *queue)
{
    return (struct record_sink){
        .context = queue, .add = add, .end_round = end_round, .is_behind = is_behind};
}

void record_queue_end(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->ended = true;
    wake(&queue->arrived, &queue->reader_sleeps);
    pthread_mutex_unlock(&queue->lock);
}

static void take_next_piece(struct record_queue *queue)
{
    struct output done = queue->reading;
    done.size = queue->read_at = 0;
    queue->reading = OUTPUT_MEMORY;
    pthread_mutex_lock(&queue->lock);
    bool keep = queue->spare.count < MOST_SPARE;
    if (keep)
        vector_push(&queue->spare, done);
    while (queue->first == queue->pieces.count && !queue->ended)
        sleep_on(queue, &queue->arrived, &queue->reader_sleeps);
    if (queue->first < queue->pieces.count)
        queue->reading = queue->pieces.items[queue->first++];
    if (queue->first > queue->pieces.count / 2) {
        queue->pieces.count -= queue->first;
        memmove(queue->pieces.items, queue->pieces.items + queue->first,
                queue->pieces.count * sizeof(struct output));
        queue->first = 0;
    }
    queue->waiting -= queue->reading.size;
    wake(&queue->room, &queue->drainer_sleeps);
    pthread_mutex_unlock(&queue->lock);
    if (!keep)
        output_deinit(&done);
}

static size_t read_records(void *context, uint8_t *buffer, size_t size)
{
    struct record_queue *queue = context;
    if (queue->read_at == queue->reading.size)
        take_next_piece(queue);
    size = MIN(size, queue->reading.size - queue->read_at);
    if (size)
        memcpy(buffer, queue->reading.data + queue->read_at, size);
    queue->read_at += size;
    return size;
}

static bool is_ready(void *context)
{
    struct record_queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    bool ready = queue->read_at < queue->reading.size || queue->waiting || queue->ended;
    pthread_mutex_unlock(&queue->lock);
    return ready;
}

void record_queue_destroy(struct record_queue *queue)
{
    for (size_t i = queue->first; i < queue->pieces.count; i++)
        output_deinit(&queue->pieces.items[i]);
    vector_for_each (piece, &queue->spare)
        output_deinit(piece);
    vector_deinit(&queue->pieces);
    vector_deinit(&queue->spare);
    output_deinit(&queue->reading);
    sem_destroy(&queue->arrived);
    sem_destroy(&queue->room);
    pthread_mutex_destroy(&queue->lock);
    free(queue);
}

struct record_queue *record_queue_create(struct bytes description)
{
    struct record_queue *made = NEW(struct record_queue);
    made->reading = OUTPUT_MEMORY;
    output_bytes(&made->reading, description.data, description.size);
    mutex_init_inheriting(&made->lock);
    sem_init(&made->arrived, 0, 0);
    sem_init(&made->room, 0, 0);
    /* This tells the reader that the description is complete. */
    record_end(&made->reading, record_begin(&made->reading, RECORD_FINISHED_ROUND, 0));
    return made;
}

struct record_source record_queue_source(struct record_queue *queue)
{
    return (struct record_source){.read = read_records, .is_ready = is_ready, .context = queue};
}

void record_queue_abandon(struct record_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->abandoned = true;
    wake(&queue->room, &queue->drainer_sleeps);
    pthread_mutex_unlock(&queue->lock);
}
