#include "pipeline/workers/pipeline.h"

#include <assert.h>
#include <sched.h>
#include <unistd.h>

#include "base/parallel.h"
#include "event/lacks.h"
#include "pipeline/scan/scanner.h"
#include "pipeline/stacks/catalog_copy.h"
#include "pipeline/workers/batch.h"
#include "pipeline/workers/deliver.h"
#include "pipeline/workers/resolver.h"
#include "pipeline/workers/weigher.h"

/* A turn usually comes within microseconds, and waking a sleeping thread takes far longer. */
#define SPINS_BEFORE_SLEEP 20000
#define LOADER_POLL_MICROSECONDS 500
#define LARGE_WINDOW (32 << 20)
/* With more workers, each has too little to fill its huge pages. */
#define MOST_PREPARED_HEAPS 2
#define FEWEST_THREADS_TO_FORGET 4096
#define LEAST_TIME_BETWEEN_MOVES (10 * NS_PER_MS)

/* What belongs to one thread. */
struct seat {
    struct crew crew;
    struct batch batch;
    uint64_t moved_at;
};

struct pipeline {
    struct recording *recording;
    struct consumer_list consumers;
    bool ordered;
    bool is_large; /* the present window, so that the workers' tables are likely to be too */
    struct batcher batcher;
    interval_list time_ranges[MOST_CONSUMERS];
    struct seat *seats[MOST_THREADS];
    uint64_t rejected; /* by workers that are gone */
    size_t rescued;    /* threads and stacks, at the last time */

    pthread_mutex_t batcher_lock, turn_lock;
    pthread_cond_t turn_changed;
    atomic_uint_fast64_t committed;
    int committer_cpu; /* where the latest commit ran; under turn_lock */
    atomic_bool stopped;
    struct error *error; /* under turn_lock */
};

void consumer_list_add(struct consumer_list *list, struct consumer consumer)
{
    assert(list->count < MOST_CONSUMERS);
    list->items[list->count++] = consumer;
}

static struct seat *seat_for(struct pipeline *pipeline, unsigned thread)
{
    if (pipeline->seats[thread])
        return pipeline->seats[thread];
    struct seat *seat = pipeline->seats[thread] = NEW(struct seat);
    struct crew *crew = &seat->crew;
    *crew = (struct crew){.consumers = pipeline->consumers.items,
                          .count = pipeline->consumers.count,
                          .workers = xcalloc(pipeline->consumers.count, sizeof *crew->workers),
                          .resolver = NEW(struct stack_resolver)};
    for (size_t i = 0; i < crew->count; i++) {
        const struct consumer *consumer = &crew->consumers[i];
        struct worker *worker = &crew->workers[i];
        worker_init(worker, pipeline->recording,
                    filter_is_empty(consumer->filter) ? NULL : consumer->filter,
                    &pipeline->time_ranges[i]);
        worker->pipeline = pipeline;
        worker->resolver = crew->resolver;
        worker->context = consumer->context;
        worker->state = xcalloc(1, consumer->state_size);
    }
    return seat;
}

static bool take_batch(struct pipeline *pipeline, struct batch *batch, unsigned thread)
{
    pthread_mutex_lock(&pipeline->batcher_lock);
    bool taken = !pipeline->stopped && batcher_next(&pipeline->batcher, batch);
    uint64_t done = pipeline->batcher.bytes_done, total = pipeline->batcher.bytes_total;
    pthread_mutex_unlock(&pipeline->batcher_lock);
    const struct recording *recording = pipeline->recording;
    if (!thread && !recording->is_live)
        progress_report(&recording->catalog->progress, "Reading", recording->name, done,
                        recording->finished ? total : 0);
    return taken;
}

/* Two workers on one CPU wait for each other's turns, so only one is ever runnable, and the
 * scheduler sees no reason to part them. */
static void leave_shared_cpu(struct seat *seat, int waker_cpu)
{
    if (sched_getcpu() != waker_cpu)
        return;
    uint64_t now = monotonic_ns();
    if (now - seat->moved_at < LEAST_TIME_BETWEEN_MOVES)
        return;
    seat->moved_at = now;
    thread_move(pthread_self(), MOVE_OFF, waker_cpu);
}

static void finish_batch(struct pipeline *pipeline, struct seat *seat, struct error *error)
{
    struct crew *crew = &seat->crew;
    uint64_t number = seat->batch.number;
    for (int spins = 0;
         pipeline->ordered && pipeline->committed != number && spins < SPINS_BEFORE_SLEEP; spins++)
        continue;
    pthread_mutex_lock(&pipeline->turn_lock);
    int waker_cpu = -1;
    while (pipeline->ordered && pipeline->committed != number) {
        pthread_cond_wait(&pipeline->turn_changed, &pipeline->turn_lock);
        waker_cpu = pipeline->committer_cpu;
    }
    for (size_t i = 0; i < crew->count; i++) {
        if (!error && !pipeline->stopped && crew->consumers[i].commit)
            error = crew->consumers[i].commit(&crew->workers[i]);
        crew->workers[i].output.size = 0;
    }
    if (error) {
        pipeline->error = error_first(pipeline->error, error);
        pipeline->stopped = true;
    }
    pthread_mutex_unlock(&pipeline->turn_lock);
    if (!pipeline->ordered)
        return;
    pthread_mutex_lock(&pipeline->turn_lock);
    pipeline->committer_cpu = sched_getcpu();
    pipeline->committed++;
    pthread_mutex_unlock(&pipeline->turn_lock);
    pthread_cond_broadcast(&pipeline->turn_changed);
    leave_shared_cpu(seat, waker_cpu);
}

static bool has_batches(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->batcher_lock);
    bool has = !pipeline->stopped && !batcher_is_empty(&pipeline->batcher);
    pthread_mutex_unlock(&pipeline->batcher_lock);
    return has;
}

/* Loading the kernel's symbols cannot be split, so it would end last if it had to share a CPU. */
static void give_way_to_loader(struct pipeline *pipeline)
{
    struct catalog *catalog = pipeline->recording->catalog;
    if (!catalog->loader_runs || !catalog->loader_is_busy)
        return;
    thread_move(catalog->loader, MOVE_ONTO, sched_getcpu());
    while (catalog->loader_is_busy && has_batches(pipeline))
        usleep(LOADER_POLL_MICROSECONDS);
}

static void work(void *context, UNUSED size_t index, unsigned thread)
{
    struct pipeline *pipeline = context;
    if (pipeline->is_large && thread < MOST_PREPARED_HEAPS && !pipeline->seats[thread])
        memory_expect_growth();
    struct seat *seat = seat_for(pipeline, thread);
    for (size_t i = 0; i < seat->crew.count; i++)
        worker_start_window(&seat->crew.workers[i]);
    while (take_batch(pipeline, &seat->batch, thread)) {
        struct error *error = batch_load(&seat->batch, pipeline->recording);
        if (!error)
            deliver_batch(&seat->batch, &seat->crew, pipeline->ordered);
        finish_batch(pipeline, seat, error);
        if (thread && thread + 1 == parallel_thread_count())
            give_way_to_loader(pipeline);
    }
}

struct pipeline *pipeline_create(struct recording *recording, const struct consumer *consumers,
                                 size_t count)
{
    struct pipeline *pipeline = NEW(struct pipeline);
    pipeline->recording = recording;
    for (size_t i = 0; i < count; i++) {
        consumer_list_add(&pipeline->consumers, consumers[i]);
        pipeline->ordered |= consumers[i].ordered;
    }
    pipeline->batcher = (struct batcher){.recording = recording, .ordered = pipeline->ordered};
    pthread_cond_init(&pipeline->turn_changed, NULL);
    return pipeline;
}

static struct error *check_imported(const struct recording *recording, const struct filter *filter)
{
    const struct {
        bool is_given;
        enum lack needed;
        const char *option;
    } needs[] = {
        {filter->comms.count, LACKS_COMMS, "--comms"},
        {filter->pids.count, LACKS_PIDS, "--pid"},
        {filter->tids.count, LACKS_TIDS, "--tid"},
        {filter->cpus.count, LACKS_CPUS, "--cpu"},
        {filter->time, LACKS_TIMES, "--time"},
        {filter->objects.count, LACKS_OBJECTS, "--dsos"},
        {filter->symbols.count, LACKS_SYMBOLS, "--symbols"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        if (needs[i].is_given)
            TRY(events_require(&recording->info.events, recording->name, needs[i].needed,
                               needs[i].option));
    }
    return NULL;
}

static struct error *prepare_filter(const struct recording *recording, const struct filter *filter,
                                    interval_list *ranges)
{
    if (!filter)
        return NULL;
    TRY(check_imported(recording, filter));
    bool has_chains = false;
    vector_for_each (event, &recording->info.events.list) {
        has_chains |= event_has_stacks(*event);
        bool lacks_cpu = filter->cpus.count && !(*event)->sample.cpu;
        if (!event_is_dummy(*event) && (lacks_cpu || (filter->time && !(*event)->sample.time)))
            return error_create("%s has no %s in the samples of %s", recording->name,
                                lacks_cpu ? "CPU" : "time", (*event)->name);
    }
    if (filter_needs_chains(filter) && !has_chains)
        warnings_add(
            recording->catalog->warnings, "no_chains",
            "%s has no call chains, so --focus and --ignore see no callers; record with -g",
            recording->name);
    if (filter->weight)
        TRY(weigher_check(filter->weight, recording));
    if (!filter->time || ranges->count)
        return NULL;
    return time_ranges_parse(filter->time, recording_times(recording), ranges);
}

static void warn_of_rejects(const struct pipeline *pipeline)
{
    uint64_t rejected = pipeline->rejected;
    for (size_t i = 0; i < MOST_THREADS; i++)
        rejected += pipeline->seats[i] ? pipeline->seats[i]->crew.rejected : 0;
    if (rejected)
        warnings_add_damage(pipeline->recording->catalog->warnings, "damaged",
                            "%s: %" PRIu64 " %s left out", pipeline->recording->name, rejected,
                            rejected == 1
                                ? "sample is malformed or has an impossible value, and is"
                                : "samples are malformed or have impossible values, and are");
}

static void rescue_all(void *context, struct catalog_copier *copier)
{
    const struct pipeline *pipeline = context;
    vector_for_each (consumer, &pipeline->consumers)
        consumer->rescue(consumer->context, copier);
}

/* A rescue copies all that stays, so it waits for as many new threads. */
static void forget_threads(struct pipeline *pipeline)
{
    struct catalog *catalog = pipeline->recording->catalog;
    if (!pipeline->recording->is_live ||
        catalog->threads.count < 2 * pipeline->rescued + FEWEST_THREADS_TO_FORGET)
        return;
    vector_for_each (consumer, &pipeline->consumers) {
        if (!consumer->rescue)
            return;
    }
    pipeline_drop_workers(pipeline);
    catalog_forget(catalog, rescue_all, pipeline);
    pipeline->rescued = catalog->threads.count + catalog->stacks.count;
}

static struct error *begin_window(struct pipeline *pipeline)
{
    forget_threads(pipeline);
    TRY(recording_advance(pipeline->recording));
    for (size_t i = 0; i < pipeline->consumers.count; i++) {
        const struct consumer *consumer = &pipeline->consumers.items[i];
        TRY(prepare_filter(pipeline->recording, consumer->filter, &pipeline->time_ranges[i]));
        if (consumer->window_begins)
            consumer->window_begins(consumer->context, pipeline->recording);
    }
    return NULL;
}

static void end_window(struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->consumers.count; i++) {
        const struct consumer *consumer = &pipeline->consumers.items[i];
        for (size_t thread = 0; consumer->window_done && thread < MOST_THREADS; thread++) {
            if (pipeline->seats[thread])
                consumer->window_done(&pipeline->seats[thread]->crew.workers[i]);
        }
        if (consumer->finish && !pipeline->error && pipeline_is_done(pipeline))
            consumer->finish(consumer->context, pipeline->recording, &pipeline->time_ranges[i]);
    }
}

struct error *pipeline_step(struct pipeline *pipeline)
{
    TRY(begin_window(pipeline));
    uint64_t before = pipeline->batcher.bytes_total;
    batcher_start_window(&pipeline->batcher);
    uint64_t size = pipeline->batcher.bytes_total - before;
    pipeline->is_large = size >= LARGE_WINDOW && !pipeline->recording->is_live;
    /* A thread is not worth starting for less than a quarter of a megabyte. */
    size_t worthwhile = 1 + size / (256 << 10);
    parallel_for(MIN(worthwhile, parallel_thread_count()), work, pipeline);
    end_window(pipeline);
    if (pipeline->error || !pipeline_is_done(pipeline))
        return TAKE(pipeline->error);
    warn_of_rejects(pipeline);
    return perf_file_check_size(&pipeline->recording->scanner->file);
}

bool pipeline_is_done(const struct pipeline *pipeline)
{
    return pipeline->stopped || pipeline->recording->finished;
}

void worker_stop_pipeline(struct worker *worker)
{
    worker->pipeline->stopped = true;
}

static void crew_deinit(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->consumers[i].release)
            crew->consumers[i].release(&crew->workers[i]);
        free(crew->workers[i].state);
        worker_deinit(&crew->workers[i]);
    }
    free(crew->workers);
    stack_resolver_destroy(crew->resolver);
}

void pipeline_drop_workers(struct pipeline *pipeline)
{
    for (size_t i = 0; i < MOST_THREADS; i++) {
        struct seat *seat = pipeline->seats[i];
        if (!seat)
            continue;
        pipeline->rejected += seat->crew.rejected;
        crew_deinit(&seat->crew);
        batch_deinit(&seat->batch);
        free(TAKE(pipeline->seats[i]));
    }
}

void pipeline_destroy(struct pipeline *pipeline)
{
    pipeline_drop_workers(pipeline);
    batcher_deinit(&pipeline->batcher);
    for (size_t i = 0; i < MOST_CONSUMERS; i++)
        vector_deinit(&pipeline->time_ranges[i]);
    pthread_cond_destroy(&pipeline->turn_changed);
    free(pipeline);
}

struct error *pipeline_run(struct recording *recording, const struct consumer *consumers,
                           size_t count)
{
    CLEANUP(pipeline_destroyp)
    struct pipeline *pipeline = pipeline_create(recording, consumers, count);
    while (!pipeline_is_done(pipeline))
        TRY(pipeline_step(pipeline));
    return NULL;
}
