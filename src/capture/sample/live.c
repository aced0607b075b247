#include "capture/sample/live.h"

#include <semaphore.h>

#include "base/parallel.h"
#include "capture/sample/drain.h"

#define BEHIND_AT ((size_t)192 << 20)
#define FULL_AT ((size_t)384 << 20)
#define MOST_SPARE 16
/* A piece this small is copied onto the one before it, rather than tying up a whole buffer. */
#define SMALL_PIECE ((size_t)64 << 10)

struct live_capture {
    struct recorder *recorder;
    pthread_t thread;
    struct error *error;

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

static struct output take_spare(struct live_capture *capture)
{
    return capture->spare.count ? capture->spare.items[--capture->spare.count] : OUTPUT_MEMORY;
}

/* Both are called with the lock held. */
static void sleep_on(struct live_capture *capture, sem_t *semaphore, bool *sleeps)
{
    *sleeps = true;
    pthread_mutex_unlock(&capture->lock);
    sem_wait(semaphore);
    pthread_mutex_lock(&capture->lock);
}

static void wake(sem_t *semaphore, bool *sleeps)
{
    if (*sleeps)
        sem_post(semaphore);
    *sleeps = false;
}

static void enqueue(struct live_capture *capture, struct output *records, bool ends_round)
{
    pthread_mutex_lock(&capture->lock);
    while (capture->waiting > FULL_AT && !capture->abandoned) {
        wake(&capture->arrived, &capture->reader_sleeps);
        sleep_on(capture, &capture->room, &capture->drainer_sleeps);
    }
    capture->waiting += records->size;
    if (records->size > SMALL_PIECE) {
        vector_push(&capture->pieces, *records);
        *records = take_spare(capture);
    } else {
        if (capture->first == capture->pieces.count ||
            vector_last(&capture->pieces)->size > 4 * SMALL_PIECE)
            vector_push(&capture->pieces, take_spare(capture));
        output_bytes(vector_last(&capture->pieces), records->data, records->size);
    }
    if (ends_round)
        wake(&capture->arrived, &capture->reader_sleeps);
    pthread_mutex_unlock(&capture->lock);
}

static void add(void *context, struct output *records)
{
    enqueue(context, records, false);
}

/* Even an empty round moves the reader's watermark, so that the last records do not wait for more.
 */
static struct error *end_round(void *context, UNUSED bool *enough)
{
    struct perf_event_header round = {RECORD_FINISHED_ROUND, 0, RECORD_HEADER_SIZE};
    enqueue(context, &(struct output){(char *)&round, sizeof round}, true);
    return NULL;
}

static bool is_behind(void *context)
{
    struct live_capture *capture = context;
    pthread_mutex_lock(&capture->lock);
    bool behind = capture->waiting > BEHIND_AT;
    pthread_mutex_unlock(&capture->lock);
    return behind;
}

static void *drain_main(void *context)
{
    struct live_capture *capture = context;
    capture->error =
        recorder_run(capture->recorder, &(struct record_sink){capture, add, end_round, is_behind});
    pthread_mutex_lock(&capture->lock);
    capture->ended = true;
    wake(&capture->arrived, &capture->reader_sleeps);
    pthread_mutex_unlock(&capture->lock);
    return NULL;
}

static void take_next_piece(struct live_capture *capture)
{
    struct output done = capture->reading;
    done.size = capture->read_at = 0;
    capture->reading = OUTPUT_MEMORY;
    pthread_mutex_lock(&capture->lock);
    bool keep = capture->spare.count < MOST_SPARE;
    if (keep)
        vector_push(&capture->spare, done);
    while (capture->first == capture->pieces.count && !capture->ended)
        sleep_on(capture, &capture->arrived, &capture->reader_sleeps);
    if (capture->first < capture->pieces.count)
        capture->reading = capture->pieces.items[capture->first++];
    if (capture->first > capture->pieces.count / 2) {
        capture->pieces.count -= capture->first;
        memmove(capture->pieces.items, capture->pieces.items + capture->first,
                capture->pieces.count * sizeof(struct output));
        capture->first = 0;
    }
    capture->waiting -= capture->reading.size;
    wake(&capture->room, &capture->drainer_sleeps);
    pthread_mutex_unlock(&capture->lock);
    if (!keep)
        output_deinit(&done);
}

static size_t read_records(void *context, uint8_t *buffer, size_t size)
{
    struct live_capture *capture = context;
    if (capture->read_at == capture->reading.size)
        take_next_piece(capture);
    size = MIN(size, capture->reading.size - capture->read_at);
    if (size)
        memcpy(buffer, capture->reading.data + capture->read_at, size);
    capture->read_at += size;
    return size;
}

static bool is_ready(void *context)
{
    struct live_capture *capture = context;
    pthread_mutex_lock(&capture->lock);
    bool ready = capture->read_at < capture->reading.size || capture->waiting || capture->ended;
    pthread_mutex_unlock(&capture->lock);
    return ready;
}

static void destroy(struct live_capture *capture)
{
    for (size_t i = capture->first; i < capture->pieces.count; i++)
        output_deinit(&capture->pieces.items[i]);
    vector_for_each (piece, &capture->spare)
        output_deinit(piece);
    vector_deinit(&capture->pieces);
    vector_deinit(&capture->spare);
    output_deinit(&capture->reading);
    sem_destroy(&capture->arrived);
    sem_destroy(&capture->room);
    pthread_mutex_destroy(&capture->lock);
    free(capture);
}

struct error *live_capture_create(struct recorder *recorder, struct live_capture **capture)
{
    struct live_capture *made = NEW(struct live_capture);
    made->recorder = recorder;
    made->reading = OUTPUT_MEMORY;
    output_bytes(&made->reading, recorder->description.data, recorder->description.size);
    pthread_mutexattr_t inheriting;
    pthread_mutexattr_init(&inheriting);
    pthread_mutexattr_setprotocol(&inheriting, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&made->lock, &inheriting);
    pthread_mutexattr_destroy(&inheriting);
    sem_init(&made->arrived, 0, 0);
    sem_init(&made->room, 0, 0);
    bool started = thread_start(&made->thread, drain_main, made);
    /* It would otherwise need a turn on a CPU before it could raise its own priority. */
    if (started && recorder->hurries)
        pthread_setschedparam(made->thread, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    drain_hurry(recorder, false);
    if (!started) {
        destroy(made);
        return error_create("cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");
    }
    *capture = made;
    return NULL;
}

struct live_source live_capture_source(struct live_capture *capture)
{
    return (struct live_source){read_records, is_ready, capture};
}

struct error *live_capture_close(struct live_capture *capture)
{
    capture->recorder->stop_wanted = true;
    pthread_mutex_lock(&capture->lock);
    capture->abandoned = true;
    wake(&capture->room, &capture->drainer_sleeps);
    pthread_mutex_unlock(&capture->lock);
    pthread_join(capture->thread, NULL);
    struct error *error = capture->error;
    destroy(capture);
    return error;
}
