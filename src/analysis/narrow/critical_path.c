#include "analysis/narrow/critical_path.h"

#include "event/waker.h"

enum turn_kind {
    TURN_WOKEN,
    TURN_STARTED,
    TURN_EXITED,
    TURN_EXEC,
    TURN_RAN,
};

struct turn {
    uint64_t time;
    int32_t other; /* who woke or started it; else its own process */
    uint32_t kind;
};

struct thread_turn {
    struct turn turn;
    int32_t tid;
};

struct thread_turns {
    uint64_t key; /* the tid */
    VECTOR(struct turn) turns;
};

static void add_turn(struct worker *worker, int32_t tid, struct turn turn)
{
    output_bytes(&worker->output, &(struct thread_turn){turn, tid}, sizeof(struct thread_turn));
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    struct waker waker;
    struct words chain;
    if (sample->tid <= 0 || !event_is_wall_clock(sample->event))
        return;
    if (sample_waker(sample, &waker, &chain) && waker.kind == WAKER_THREAD)
        add_turn(worker, sample->tid, (struct turn){sample->time, waker.tid, TURN_WOKEN});
    else if (sample_state(sample) != STATE_OFF_CPU && sample_state(sample) != STATE_ELAPSED)
        add_turn(worker, sample->tid, (struct turn){sample->time, sample->pid, TURN_RAN});
}

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    struct record record = side->record;
    if (record.type == PERF_RECORD_FORK && side->time)
        add_turn(worker, side->subject_tid,
                 (struct turn){side->time, side->parent.tid, TURN_STARTED});
    else if (record.type == PERF_RECORD_EXIT)
        add_turn(worker, side->subject_tid,
                 (struct turn){side->time, side->subject_pid, TURN_EXITED});
    else if (record.type == PERF_RECORD_COMM && record.misc & PERF_RECORD_MISC_COMM_EXEC)
        add_turn(worker, side->subject_tid,
                 (struct turn){side->time, side->subject_pid, TURN_EXEC});
}

static struct error *commit(struct worker *worker)
{
    struct path_search *search = worker->context;
    const struct thread_turn *all = (const struct thread_turn *)worker->output.data;
    for (size_t i = 0; i < worker->output.size / sizeof *all; i++) {
        const struct thread_turn *next = &all[i];
        struct thread_turns *thread = table_get(&search->threads, &(uint64_t){(uint32_t)next->tid});
        if (next->turn.kind == TURN_RAN)
            search->last_to_run = next->tid;
        else if (next->turn.kind != TURN_EXEC)
            vector_push(&thread->turns, next->turn);
        else if (!search->command && !thread->turns.count)
            search->command = next->tid;
        if (next->turn.kind == TURN_EXITED && next->turn.other == search->command) {
            search->last_exit = next->tid;
            search->has_command_ended |= next->tid == search->command;
        }
    }
    return NULL;
}

/* The walk only goes back, so later turns are dropped. NULL for a thread that was not recorded. */
static struct thread_turns *thread_at(struct path_search *search, int32_t tid, uint64_t time)
{
    struct thread_turns *thread = table_find(&search->threads, &(uint64_t){(uint32_t)tid});
    while (thread && thread->turns.count && vector_last(&thread->turns)->time > time)
        thread->turns.count--;
    return thread;
}

static void walk_back(struct path_search *search, int32_t tid, struct thread_times *path)
{
    uint64_t until = UINT64_MAX;
    struct thread_turns *thread = thread_at(search, tid, until);
    while (thread && thread->turns.count) {
        struct turn turn = thread->turns.items[--thread->turns.count];
        struct thread_turns *other =
            turn.kind == TURN_EXITED ? NULL : thread_at(search, turn.other, turn.time);
        if (!other || other == thread)
            continue;
        /* A task wakes its parent after its last sample, so the parent's wait has that part. */
        if (other->turns.count && vector_last(&other->turns)->kind == TURN_EXITED)
            turn.time = vector_last(&other->turns)->time;
        thread_times_add(path, tid, (struct interval){turn.time, until});
        tid = turn.other;
        until = turn.time;
        thread = other;
    }
    thread_times_add(path, tid, (struct interval){0, until});
}

struct consumer path_search_consumer(struct path_search *search)
{
    return (struct consumer){.ordered = true,
                             .context = search,
                             .sample = take_sample,
                             .side_record = take_side_record,
                             .commit = commit};
}

bool path_search_finish(struct path_search *search, struct thread_times *path)
{
    if (!search->has_command_ended && !search->last_to_run)
        return false;
    walk_back(search, search->has_command_ended ? search->last_exit : search->last_to_run, path);
    return true;
}

void path_search_deinit(struct path_search *search)
{
    vector_for_each (thread, &search->threads)
        vector_deinit(&thread->turns);
    table_deinit(&search->threads);
}

struct error *critical_path_find(void *context, struct recording *recording)
{
    if (!events_have_wall_clock(&recording->info.events))
        return error_create("%s has no wall-clock profile; " WAKERS_REMEDY, recording->name);
    if (!events_have_wakers(&recording->info.events))
        return error_create("%s does not say who ended each wait; " WAKERS_REMEDY, recording->name);
    CLEANUP(path_search_deinit) struct path_search search = {0};
    struct consumer consumer = path_search_consumer(&search);
    TRY(pipeline_run(recording, &consumer, 1));
    if (!path_search_finish(&search, context))
        return error_create("no thread ran in %s, so it has no critical path; 'stint report' shows "
                            "where they waited",
                            recording->name);
    return NULL;
}
