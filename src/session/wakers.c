#include "session/wakers.h"

#include "analysis/sched/waker_signs.h"
#include "capture/walks/foreign_wakeups.h"

/* A wake-up takes effect within microseconds. */
#define REMEMBERED 1024
/* So that a waiter's stack and its waker's fit in one record. */
#define MOST_WORDS 1024
/* Of a tracepoint's common_flags. */
#define FLAGS_PLACE 2

struct noted_waker {
    uint32_t number;
    struct output data;
};

static enum waker_kind kind_shown_by(struct wakers *wakers, struct worker *worker,
                                     const struct sample *sample, uint64_t address)
{
    struct u64_entry *known = u64_table_get(&wakers->kinds, address);
    if (!known->value) {
        struct location_id place =
            worker_locate(worker, sample, PERF_RECORD_MISC_KERNEL, address - 1);
        known->value = 1 + (uint64_t)waker_kind_shown_by(catalog_location(worker->catalog, place));
    }
    return (enum waker_kind)(known->value - 1);
}

/* Also cuts off the frames of the task that was merely interrupted. */
static enum waker_kind classify(struct wakers *wakers, struct worker *worker,
                                const struct sample *sample, struct words *chain)
{
    enum waker_kind kind = WAKER_THREAD;
    size_t end = 1;
    for (; end < chain->count && words_at(*chain, end, false) < (uint64_t)PERF_CONTEXT_MAX; end++) {
        enum waker_kind shown = kind_shown_by(wakers, worker, sample, words_at(*chain, end, false));
        kind = kind ?: shown;
        if (shown == WAKER_INTERRUPT) {
            end++;
            break;
        }
    }
    if (!kind && sample->raw.size > FLAGS_PLACE &&
        sample->raw.data[FLAGS_PLACE] & IN_HARD_INTERRUPT)
        kind = WAKER_INTERRUPT;
    if (kind)
        chain->count = MIN(chain->count, end);
    return kind;
}

uint32_t wakers_note(struct wakers *wakers, struct worker *worker, const struct sample *sample)
{
    struct words chain = sample->chain;
    struct waker waker = {.time = sample->time, .kind = classify(wakers, worker, sample, &chain)};
    if (waker.kind == WAKER_THREAD) {
        const char *comm = foreign_waker_name(sample->raw) ?: worker_task(worker, sample)->comm;
        memcpy(waker.comm, comm, strnlen(comm, sizeof waker.comm - 1));
        waker.pid = sample->pid;
        waker.tid = sample->tid;
        waker.fault = chain.count > MOST_WORDS ? STACK_TOO_DEEP : misc_fault(sample->record.misc);
    }
    wakers->latest = wakers->latest + 1 ?: 1;
    vector_extend(&wakers->recent, REMEMBERED);
    struct noted_waker *noted = &wakers->recent.items[wakers->latest % REMEMBERED];
    noted->number = wakers->latest;
    noted->data.fd = -1;
    noted->data.size = 0;
    output_bytes(&noted->data, &waker, sizeof waker);
    output_bytes(&noted->data, chain.data, 8 * MIN(chain.count, MOST_WORDS));
    return noted->number;
}

struct bytes wakers_find(const struct wakers *wakers, uint32_t number)
{
    const struct noted_waker *noted = number ? &wakers->recent.items[number % REMEMBERED] : NULL;
    return noted && noted->number == number ? output_contents(&noted->data) : (struct bytes){0};
}

void wakers_deinit(struct wakers *wakers)
{
    vector_for_each (noted, &wakers->recent)
        output_deinit(&noted->data);
    vector_deinit(&wakers->recent);
    table_deinit(&wakers->kinds);
}
