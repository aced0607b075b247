/* One thread's view of a recording. It answers a consumer's questions about a sample, each from a
 * private cache, so that the costly work is done once for each distinct thread, address or stack.
 */
#pragma once

#include "pipeline/scan/recording.h"
#include "pipeline/workers/filter.h"

#define TASK_CACHE_SIZE 4096

/* A task at some moment. */
struct task_ref {
    struct interval valid;
    int32_t pid, tid;
    struct thread_id thread;
    uint32_t incarnation; /* differs after the tid is reused, and after an exec */
    const char *comm;     /* ":TID" if it was never recorded; lives as long as the catalog */
    const struct address_space *space; /* may be NULL */
    bool accepted;                     /* by the filter */
};

struct worker {
    void *context;        /* the consumer's */
    void *state;          /* the consumer's, for this worker alone */
    struct output output; /* in memory, for the consumer to fill until its commit */
    struct recording *recording;
    struct catalog *catalog;

    struct pipeline *pipeline;
    const struct filter *filter;
    const interval_list *time_ranges;
    uint64_t machine_changes;
    struct stack_resolver *resolver; /* shared by the thread's workers */
    struct stack_filter *stack_filter;
    struct weigher *weigher; /* NULL unless the filter has a weight */
    struct task_ref tasks[TASK_CACHE_SIZE];
};

void worker_init(struct worker *worker, struct recording *recording, const struct filter *filter,
                 const interval_list *time_ranges);
void worker_start_window(struct worker *worker);
void worker_deinit(struct worker *worker);

void worker_look_up_task(struct worker *worker, struct task_ref *task, int32_t pid, int32_t tid,
                         uint64_t moment);

/* Valid until the next call. */
static inline const struct task_ref *worker_task_at(struct worker *worker, int32_t pid, int32_t tid,
                                                    uint64_t moment)
{
    struct task_ref *task = &worker->tasks[(uint32_t)tid % TASK_CACHE_SIZE];
    if (UNLIKELY(task->tid != tid || task->pid != pid || !interval_holds(task->valid, moment)))
        worker_look_up_task(worker, task, pid, tid, moment);
    return task;
}

/* For a sample of an event that `states_comms`. */
const struct task_ref *worker_stated_task(struct worker *worker, const struct sample *sample);

static inline const struct task_ref *worker_task(struct worker *worker, const struct sample *sample)
{
    if (UNLIKELY(sample->event->states_comms))
        return worker_stated_task(worker, sample);
    return worker_task_at(worker, sample->pid, sample->tid, sample->moment);
}

/* Whether the filter's times and CPUs let this through. */
bool worker_in_range(const struct worker *worker, uint64_t time, uint32_t cpu);
typedef void interval_taker(void *context, struct interval part);
/* Gives the parts of a thread's time that lie in `ranges`, unless that is empty, and that the
 * recording keeps. */
void recording_clip(const struct recording *recording, const interval_list *ranges, int32_t tid,
                    struct interval time, interval_taker *take, void *context);
/* Whether the recording keeps the sample's thread at its time. */
bool worker_keeps(const struct worker *worker, const struct sample *sample);
/* Whether all of the filter lets the sample through. */
bool worker_accepts(struct worker *worker, const struct sample *sample);
/* The same by the filter's threads and CPUs alone. */
bool worker_accepts_task(struct worker *worker, const struct sample *sample);

/* The sample's own location alone, which costs less than its stack. */
struct location_id worker_location(struct worker *worker, const struct sample *sample);
/* Any address of the sample's task, or of the kernel. `mode` is PERF_RECORD_MISC_USER or _KERNEL.
 */
struct location_id worker_locate(struct worker *worker, const struct sample *sample, unsigned mode,
                                 uint64_t address);
/* Its stack: unwound if it carries stack bytes, joined to its deferred part, and with markers. */
struct stack_id worker_stack(struct worker *worker, const struct sample *sample);

/* The same, and if it is a wait that something ended, then on through [woken by] and the waker's
 * stack to its own leaf. */
struct stack_id worker_stack_with_waker(struct worker *worker, const struct sample *sample);

/* A stack without its chain, unless the recording has a language's frames, for which native code
 * works. */
struct stack_id worker_own_stack(struct worker *worker, const struct sample *sample);

/* The same stack as addresses, in the form of the kernel's call chains: leaf first, with
 * PERF_CONTEXT_ values. In our byte order, and valid until the next call. */
struct chain {
    struct words words;
    enum stack_fault fault;
    bool unwound; /* perf shows the callers in such a chain by their call, not their return address
                   */
};
struct chain worker_chain(struct worker *worker, const struct sample *sample);

/* The sample's own address, or the named frame that has taken its place in the chain. */
uint64_t chain_own_address(struct chain chain, const struct sample *sample);

/* The name of the global variable at an address of the task, or NULL. */
const char *worker_variable(struct worker *worker, const struct sample *sample, uint64_t address,
                            uint64_t *offset);
