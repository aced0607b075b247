#include "session/wakers.h"

#include <fnmatch.h>

#include "capture/walks/foreign_wakeups.h"
#include "event/waker.h"
#include "pipeline/stacks/frames.h"

/* A wake-up takes effect within microseconds. */
#define REMEMBERED 1024
/* So that a waiter's stack and its waker's fit in one record. */
#define MOST_WORDS 1024
/* In a tracepoint's common_flags. */
#define FLAGS_PLACE 2
#define IN_HARD_INTERRUPT 0x08

struct noted_waker {
    uint32_t number;
    struct output data;
};

/* A soft interrupt alone is no sign: that of a loopback socket runs for the thread that sends. */
static const struct {
    const char *function;
    enum waker_kind kind;
} signs[] = {
    {"__hrtimer_run_queues*", WAKER_TIMER},    {"hrtimer_wakeup", WAKER_TIMER},
    {"call_timer_fn*", WAKER_TIMER},           {"asm_sysvec_*", WAKER_INTERRUPT},
    {"asm_common_interrupt", WAKER_INTERRUPT}, {"fred_extint", WAKER_INTERRUPT},
    {"el[01]_interrupt", WAKER_INTERRUPT},     {"handle_riscv_irq", WAKER_INTERRUPT},
};

static enum waker_kind kind_shown_by(struct wakers *wakers, struct worker *worker,
                                     const struct sample *sample, uint64_t address)
{
    struct u64_entry *known = u64_table_get(&wakers->kinds, address);
    if (!known->value) {
        struct location_id place =
            worker_locate(worker, sample, PERF_RECORD_MISC_KERNEL, address - 1);
        const char *name = location_function(catalog_location(worker->catalog, place)).function;
        known->value = 1 + WAKER_THREAD;
        for (size_t i = 0; name && i < ARRAY_SIZE(signs); i++) {
            if (!fnmatch(signs[i].function, name, 0))
                known->value = 1 + (uint64_t)signs[i].kind;
        }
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
