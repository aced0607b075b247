#include "analysis/sched/scheduler.h"

#include "pipeline/stacks/catalog_copy.h"

#define NOTABLE_GAP_PERCENT 5

/* A recording may have each switch twice: as a tracepoint and as a record. */
enum switch_source {
    BY_TRACEPOINT = 1,
    BY_RECORD = 2,
};

struct followed_thread {
    uint64_t key;
    struct thread_id thread;
    int32_t traced_tid; /* 0 unless it differs */
    enum activity state;
    uint32_t cpu;
    uint64_t since, losses;
    struct sched_site stack, waker;
    uint64_t waking_since; /* when `waker` began a wake-up that has not taken effect; else 0 */
    unsigned sources;      /* of its last switch */
    bool named, has_stack, has_waker;
    bool steady;  /* its last switch followed from the one before */
    bool assumed; /* it is taken to be blocked, only because it has not been seen to run */
};

const char *activity_name(enum activity activity)
{
    static const char *const names[] = {"unknown", "running", "runnable", "blocked"};
    return names[activity];
}

void scheduler_deinit(struct scheduler *scheduler)
{
    table_deinit(&scheduler->threads);
    table_deinit(&scheduler->tids);
}

static void begin_stretch(const struct scheduler *scheduler, struct followed_thread *thread,
                          enum activity state)
{
    thread->state = state;
    thread->since = scheduler->latest;
    thread->assumed = false;
    if (state == ACTIVITY_RUNNING)
        thread->has_stack = thread->has_waker = false;
}

/* Nothing that was known of the thread holds any more. */
static void restart(const struct scheduler *scheduler, struct followed_thread *thread,
                    enum activity state, uint32_t cpu)
{
    begin_stretch(scheduler, thread, state);
    thread->cpu = cpu;
    thread->sources = 0;
    thread->waking_since = 0;
    thread->steady = thread->has_stack = thread->has_waker = false;
}

/* NULL for the idle task and for one without an id. */
static struct followed_thread *follow(struct scheduler *scheduler, int32_t tid)
{
    if (tid <= 0)
        return NULL;
    struct followed_thread *thread = table_get(&scheduler->threads, &(uint64_t){(uint64_t)tid});
    if (thread->losses != scheduler->losses) {
        thread->losses = scheduler->losses;
        restart(scheduler, thread, ACTIVITY_UNKNOWN, NO_CPU);
    }
    return thread;
}

static struct followed_thread *follow_traced(struct scheduler *scheduler, int32_t traced_tid)
{
    const struct u64_entry *known = u64_table_find(&scheduler->tids, (uint32_t)traced_tid);
    if (known)
        return follow(scheduler, (int32_t)known->value);
    return scheduler->in_namespace ? NULL : follow(scheduler, traced_tid);
}

/* Each tracepoint gives both ids of the thread that it fired in. */
static struct followed_thread *follow_subject(struct scheduler *scheduler,
                                              const struct state_change *change)
{
    struct followed_thread *thread = follow(scheduler, change->tid);
    if (!thread)
        return NULL;
    /* A task outside the target shows its wake-ups, but only half of its switches. */
    if (change->kind != CHANGE_TRACED_WAKE && change->kind != CHANGE_TRACED_WAKER) {
        thread->thread = change->site.thread;
        thread->named = true;
    }
    if (change->traced_tid > 0 && change->tid != change->traced_tid) {
        scheduler->in_namespace = true;
        thread->traced_tid = change->traced_tid;
        u64_table_get(&scheduler->tids, (uint32_t)change->traced_tid)->value =
            (uint64_t)change->tid;
    }
    return thread;
}

static bool find_name(const struct scheduler *scheduler, struct followed_thread *thread)
{
    if (!thread->named && scheduler->recording && !scheduler->in_namespace)
        thread->named = recording_find_thread(scheduler->recording, (int32_t)thread->key,
                                              thread->since, &thread->thread);
    return thread->named;
}

static void end_stretch(struct scheduler *scheduler, struct followed_thread *thread,
                        enum activity next)
{
    if (thread->state == ACTIVITY_UNKNOWN || thread->since >= scheduler->latest ||
        !find_name(scheduler, thread))
        return;
    bool runs = thread->state == ACTIVITY_RUNNING;
    struct stretch stretch = {
        .thread = thread->thread,
        .state = thread->state,
        .next = next,
        .time = {thread->since, scheduler->latest},
        .cpu = runs ? thread->cpu : NO_CPU,
        .stack = !runs && thread->has_stack ? &thread->stack : NULL,
        .waker = !runs && thread->has_waker ? &thread->waker : NULL,
    };
    scheduler->on_stretch(scheduler->context, &stretch);
}

static bool runs_on(const struct followed_thread *thread, uint32_t cpu)
{
    return thread->state == ACTIVITY_RUNNING &&
           (thread->cpu == cpu || thread->cpu == NO_CPU || cpu == NO_CPU);
}

/* A new thread is runnable from its birth, and its parent wakes it a little later. */
static void wake(struct scheduler *scheduler, struct followed_thread *thread,
                 struct sched_site waker)
{
    if (!thread)
        return;
    bool has_better_waker = thread->waking_since;
    thread->waking_since = 0;
    if (thread->state == ACTIVITY_RUNNING ||
        (thread->state == ACTIVITY_RUNNABLE && (thread->sources || thread->has_waker)))
        return;
    if (!has_better_waker)
        thread->waker = waker;
    thread->has_waker = true;
    if (thread->state == ACTIVITY_RUNNABLE)
        return;
    end_stretch(scheduler, thread, ACTIVITY_RUNNABLE);
    begin_stretch(scheduler, thread, ACTIVITY_RUNNABLE);
}

/* The thread may still be on its way to sleep. */
static void begin_waking(const struct scheduler *scheduler, struct followed_thread *thread,
                         struct sched_site waker)
{
    if (!thread || thread->state == ACTIVITY_RUNNABLE)
        return;
    thread->waker = waker;
    thread->waking_since = scheduler->latest;
}

/* The second half of a wake-up may happen on another CPU, where a trace of chosen tasks misses it.
 */
static void complete_waking(struct scheduler *scheduler, struct followed_thread *thread)
{
    uint64_t now = scheduler->latest;
    scheduler->latest = MAX(thread->waking_since, thread->since);
    wake(scheduler, thread, thread->waker);
    scheduler->latest = now;
}

static void switch_to(struct scheduler *scheduler, struct followed_thread *thread,
                      enum activity state, uint32_t cpu, enum switch_source source)
{
    if (!thread)
        return;
    if (state == ACTIVITY_RUNNING && thread->waking_since)
        complete_waking(scheduler, thread);
    bool comes_in = state == ACTIVITY_RUNNING, was_in = thread->state == ACTIVITY_RUNNING;
    bool is_repeat = comes_in ? runs_on(thread, cpu) : !was_in;
    if (is_repeat && thread->sources && !(thread->sources & source)) {
        thread->sources |= source;
        return;
    }
    thread->steady = comes_in ? !was_in && thread->state != ACTIVITY_UNKNOWN : runs_on(thread, cpu);
    scheduler->departures += !comes_in;
    scheduler->unmatched_departures +=
        !comes_in && !thread->steady && thread->state != ACTIVITY_UNKNOWN;
    if (thread->steady)
        end_stretch(scheduler, thread, state);
    begin_stretch(scheduler, thread, state);
    thread->cpu = cpu;
    thread->sources = source;
    thread->has_waker = false;
}

/* A sample's site is the better one, because the record that follows it has no stack. */
static void note_leaving(struct followed_thread *thread, const struct state_change *change)
{
    if (!thread->has_stack || change->site.has_stack)
        thread->stack = change->site;
    thread->has_stack = true;
}

/* A live capture may see any number of threads come and go. */
static void end_life(struct scheduler *scheduler, struct followed_thread *thread, uint32_t cpu)
{
    if (runs_on(thread, cpu))
        end_stretch(scheduler, thread, ACTIVITY_UNKNOWN);
    restart(scheduler, thread, ACTIVITY_UNKNOWN, NO_CPU);
    if (!scheduler->recording || !scheduler->recording->is_live)
        return;
    table_remove(&scheduler->tids, &(uint64_t){(uint32_t)thread->traced_tid});
    table_remove(&scheduler->threads, &(uint64_t){thread->key});
}

static void apply_to_subject(struct scheduler *scheduler, struct followed_thread *thread,
                             const struct state_change *change)
{
    uint32_t cpu = change->site.cpu;
    /* It was never seen to come in, so it has run all along. */
    if (thread->assumed && change->kind != CHANGE_IN && change->kind != CHANGE_FOUND &&
        change->kind != CHANGE_SEEN) {
        restart(scheduler, thread, ACTIVITY_RUNNING, cpu);
        thread->since = scheduler->attached;
        thread->steady = true;
    }
    switch (change->kind) {
    case CHANGE_TRACED_SWITCH:
    case CHANGE_OUT:
        switch_to(scheduler, thread, change->next_activity, cpu,
                  change->kind == CHANGE_OUT ? BY_RECORD : BY_TRACEPOINT);
        note_leaving(thread, change);
        break;
    case CHANGE_LEAVING:
        note_leaving(thread, change);
        break;
    case CHANGE_IN:
        switch_to(scheduler, thread, ACTIVITY_RUNNING, cpu, BY_RECORD);
        break;
    case CHANGE_FOUND:
        if (scheduler->attached && thread->state == ACTIVITY_UNKNOWN) {
            restart(scheduler, thread, ACTIVITY_BLOCKED, NO_CPU);
            thread->since = scheduler->attached;
            thread->steady = thread->assumed = true;
        }
        break;
    case CHANGE_RAN:
        if (thread->state == ACTIVITY_UNKNOWN)
            restart(scheduler, thread, ACTIVITY_RUNNING, cpu);
        break;
    case CHANGE_EXEC:
        if (thread->state != ACTIVITY_RUNNING)
            restart(scheduler, thread, ACTIVITY_RUNNING, cpu);
        break;
    case CHANGE_FORK:
        restart(scheduler, thread, ACTIVITY_RUNNABLE, NO_CPU);
        break;
    case CHANGE_EXIT:
        end_life(scheduler, thread, cpu);
        break;
    default:
        break;
    }
}

void scheduler_apply(struct scheduler *scheduler, const struct state_change *change)
{
    scheduler->latest = MAX(scheduler->latest, change->time);
    if (change->kind == CHANGE_LOSS) {
        scheduler->losses++;
        return;
    }
    struct followed_thread *thread = follow_subject(scheduler, change);
    /* A task's last switch comes after it has given up its id. */
    if (!thread && change->kind == CHANGE_TRACED_SWITCH)
        thread = follow_traced(scheduler, change->traced_tid);
    if (thread)
        apply_to_subject(scheduler, thread, change);
    if (change->kind == CHANGE_TRACED_SWITCH)
        switch_to(scheduler, follow_traced(scheduler, change->traced_other), ACTIVITY_RUNNING,
                  change->site.cpu, BY_TRACEPOINT);
    else if (change->kind == CHANGE_TRACED_WAKE)
        wake(scheduler, follow_traced(scheduler, change->traced_other), change->site);
    else if (change->kind == CHANGE_TRACED_WAKER)
        begin_waking(scheduler, follow_traced(scheduler, change->traced_other), change->site);
}

enum activity scheduler_activity(const struct scheduler *scheduler, int32_t tid, uint64_t *since)
{
    const struct followed_thread *thread =
        table_find(&scheduler->threads, &(uint64_t){(uint32_t)tid});
    if (!thread || thread->losses != scheduler->losses)
        return ACTIVITY_UNKNOWN;
    *since = thread->since;
    return thread->state;
}

void scheduler_finish(struct scheduler *scheduler, uint64_t time)
{
    scheduler->latest = MAX(scheduler->latest, time);
    vector_for_each (thread, &scheduler->threads) {
        /* Records tell of both halves of every switch, so the next one would have been seen. */
        if ((thread->steady || thread->sources & BY_RECORD) && thread->losses == scheduler->losses)
            end_stretch(scheduler, thread, ACTIVITY_UNKNOWN);
    }
    table_clear(&scheduler->threads);
}

static void rescue_site(struct sched_site *site, struct catalog_copier *copier)
{
    site->thread = catalog_copy_thread(copier, site->thread);
    if (site->has_stack)
        site->stack = catalog_copy_stack(copier, site->stack);
}

void scheduler_rescue(struct scheduler *scheduler, struct catalog_copier *copier)
{
    vector_for_each (thread, &scheduler->threads) {
        if (thread->named)
            thread->thread = catalog_copy_thread(copier, thread->thread);
        if (thread->has_stack)
            rescue_site(&thread->stack, copier);
        if (thread->has_waker || thread->waking_since)
            rescue_site(&thread->waker, copier);
    }
}

bool scheduler_warn_of_gaps(const struct scheduler *scheduler, struct warnings *warnings)
{
    if (scheduler->unmatched_departures * 100 <= scheduler->departures * NOTABLE_GAP_PERCENT)
        return false;
    warnings_add(warnings, "thread_states",
                 "%" PRIu64 " of the %" PRIu64 " times that a thread left a CPU, it had not been "
                 "seen to start running, so the timeline has gaps; record with --timeline",
                 scheduler->unmatched_departures, scheduler->departures);
    return true;
}
