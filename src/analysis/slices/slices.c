#include "analysis/slices/slices.h"

#include "analysis/sched/waker_signs.h"
#include "perfdata/encode.h"

struct sample_item {
    struct held_sample sample;
    int32_t tid;
    bool is_held;
    uint64_t on_cpu; /* the nanoseconds of running that it stands for */
};

struct slicing_worker {
    VECTOR(struct sample_item) samples;
    uint64_t first_time; /* of anything in the batch that is kept */
};

static enum cell_state state_of_sample(const struct sample *sample)
{
    switch (sample_state(sample)) {
    case STATE_OFF_CPU:
        return CELL_BLOCKED;
    case STATE_RUNNABLE:
        return CELL_RUNNABLE;
    case STATE_ELAPSED:
        return sample->ip == named_frame_address(FRAME_LOST) ? CELL_LOST : CELL_RUNNING;
    default:
        return CELL_RUNNING;
    }
}

static uint64_t time_on_cpu(const struct slices *slices, const struct sample *sample)
{
    if (sample->event->whole != slices->clock || state_of_sample(sample) != CELL_RUNNING ||
        !sample->tid)
        return 0;
    return event_counts_time(slices->clock) ? sample->period
                                            : NS_PER_SECOND / slices->clock->attr.sample_freq;
}

static void note_change(struct worker *worker, const struct state_change *change)
{
    struct slicing_worker *state = worker->state;
    if (worker_in_range(worker, change->time, change->site.cpu))
        state->first_time = change->time;
}

static const enum cell_waker cell_wakers[] = {[WAKER_THREAD] = WOKEN_BY_THREAD,
                                              [WAKER_TIMER] = WOKEN_BY_TIMER,
                                              [WAKER_INTERRUPT] = WOKEN_BY_INTERRUPT};

static void note_waker(struct cell_key *key, struct worker *worker, const struct sample *sample)
{
    struct waker waker;
    struct words chain;
    if (!sample_waker(sample, &waker, &chain))
        return;
    key->woken_by = cell_wakers[waker.kind];
    key->waker = waker.kind == WAKER_THREAD
                     ? recording_thread(worker->recording, waker.pid, waker.tid, waker.comm).index
                     : NO_INDEX;
    struct stack_id joined = worker_stack_with_waker(worker, sample);
    key->waker_stack = joined.index == key->stack ? NO_INDEX : joined.index;
}

/* A recording may give a sleep the same end as the wait for a CPU that follows it. The wait is then
 * the next sample, and the sleep is moved back by its length. */
static void date_sleep_before(struct slicing_worker *state, const struct sample *runnable)
{
    struct sample_item *last = state->samples.count ? vector_last(&state->samples) : NULL;
    if (!last || last->tid != runnable->tid || last->sample.key.state != CELL_BLOCKED ||
        last->sample.time.until != runnable->time)
        return;
    uint64_t shift = MIN(sample_length(runnable), last->sample.time.from);
    last->sample.time.from -= shift;
    last->sample.time.until -= shift;
    state->first_time = MIN(state->first_time, last->sample.time.from);
}

static void take_sample(struct worker *worker, const struct sample *sample)
{
    const struct slices *slices = worker->context;
    struct slicing_worker *state = worker->state;
    struct state_change change;
    if (!state->first_time && slices->states.reader.has_switches &&
        change_from_sample(&slices->states.reader, worker, sample, &change))
        note_change(worker, &change);
    if (sample_state(sample) == STATE_RUNNABLE)
        date_sleep_before(state, sample);
    if (!worker_accepts(worker, sample))
        return;
    struct cell_key key = {.kind = CELL_SAMPLES,
                           .state = state_of_sample(sample),
                           .detail = sample->event->whole->index,
                           .thread = worker_task(worker, sample)->thread.index,
                           .stack = worker_stack(worker, sample).index};
    note_waker(&key, worker, sample);
    uint64_t time = worker->recording->info.events.timed && sample->time + 1 ? sample->time : 0;
    struct interval covered = {time - MIN(time, sample_length(sample)), time};
    vector_push(&state->samples,
                (struct sample_item){{key, covered, sample_count(sample), sample->period, time},
                                     .tid = sample->tid,
                                     .is_held = !sample->event->format,
                                     .on_cpu = time_on_cpu(slices, sample)});
    if (!state->first_time)
        state->first_time = covered.from;
}

static void take_side_record(struct worker *worker, const struct side_record *side)
{
    const struct slices *slices = worker->context;
    struct slicing_worker *state = worker->state;
    struct state_change change;
    if (!state->first_time && slices->states.reader.has_switches &&
        change_from_side_record(worker, side, &change))
        note_change(worker, &change);
    if (side->record.type == PERF_RECORD_LOST && worker_in_range(worker, side->time, side->cpu))
        vector_push(&state->samples,
                    (struct sample_item){
                        .sample = {.key = {CELL_LOSSES, .thread = NO_INDEX, .stack = NO_INDEX},
                                   .time = {side->time, side->time},
                                   .count = side->lost.count}});
}

static struct cell_key activity_key(enum cell_state state, uint32_t thread)
{
    return (struct cell_key){CELL_ACTIVITY, state, .detail = state, .thread = thread,
                             .stack = NO_INDEX};
}

static void add_time(struct grid *grid, struct cell_key key, struct interval time)
{
    time.from = MAX(time.from, grid->origin);
    if (grid->origin && time.from < time.until)
        grid_add(grid, &(struct grid_cell){key, time, .weight = time.until - time.from});
}

static void add_sample(struct slices *slices, const struct sample_item *item)
{
    uint64_t time = item->sample.time.until;
    struct grid_cell cell = held_sample_cell(&item->sample);
    if (cell.key.kind == CELL_LOSSES && !slices->grid.origin)
        return;
    slices->states_have_gaps |= cell.key.state == CELL_LOST;
    if (item->is_held && (slices->has_enclosures || slices->has_critical_path))
        held_samples_add(&slices->held, item->tid, &item->sample);
    else
        grid_add(&slices->grid, &cell);
    if (item->on_cpu)
        grid_spread(&slices->grid, activity_key(CELL_SAMPLED, cell.key.thread),
                    (struct interval){time - MIN(time, item->on_cpu), time});
}

static struct cell_key span_key(const struct slices *slices, enum cell_kind kind,
                                const struct profile_key *row)
{
    return (struct cell_key){kind, .thread = row->thread.index, .stack = row->stack.index,
                             .name = row->name,
                             .category = span_category(&slices->of_spans.profile, row)};
}

static void add_span(void *context, const struct span *span)
{
    struct slices *slices = context;
    struct grid_cell cell = {
        .key = span_key(slices, span->is_open ? CELL_OPEN_SPANS : CELL_SPANS, &span->key),
        .time = {span->start, span->end},
        .count = 1,
        .weight = span->duration - span->overlap,
        .errors = span->failed,
        .least = span->duration,
        .most = span->duration};
    cell.key.detail = histogram_bucket(span->duration);
    if (slices->held.count)
        held_samples_enclose(&slices->held,
                             catalog_thread(slices->recording->catalog, span->key.thread)->tid,
                             span, cell.key.category);
    grid_add(&slices->grid, &cell);
}

static void add_blame(void *context, const struct profile_key *row, struct interval time)
{
    struct slices *slices = context;
    add_time(&slices->grid, span_key(slices, CELL_HOLDERS, row), time);
}

static uint32_t chain_of(const struct slices *slices, const struct sched_site *site)
{
    return site && site->has_stack &&
                   catalog_stack(slices->recording->catalog, site->stack).has_chain
               ? site->stack.index
               : NO_INDEX;
}

/* Only a stack tells whether a task outside the target was merely interrupted. */
static void note_traced_waker(struct slices *slices, struct cell_key *key,
                              const struct sched_site *site)
{
    const struct recording *recording = slices->recording;
    const struct thread *thread = catalog_thread(recording->catalog, site->thread);
    uint32_t stack = chain_of(slices, site);
    struct u64_entry *known = u64_table_get(&slices->waker_kinds, stack);
    if (!known->value)
        known->value =
            1 + (stack == NO_INDEX ? WAKER_THREAD
                                   : waker_kind_of_stack(recording->catalog, site->stack));
    enum waker_kind kind = known->value - 1 ?: site->in_interrupt ? WAKER_INTERRUPT : WAKER_THREAD;
    if (!kind && stack == NO_INDEX &&
        !machine_task(recording->machine, thread->pid, thread->tid, LATEST_MOMENT).comm)
        return;
    key->woken_by = cell_wakers[kind];
    key->waker = kind ? NO_INDEX : site->thread.index;
    key->waker_stack = kind == WAKER_TIMER ? NO_INDEX : stack;
}

/* The model drops the stretches that are open at a loss, which leaves a gap. */
static void add_lost_time(struct slices *slices, const struct stretch *stretch)
{
    uint64_t tid = (uint32_t)catalog_thread(slices->recording->catalog, stretch->thread)->tid;
    uint64_t losses = slices->states.scheduler.losses;
    struct last_stretch *last = table_get(&slices->last_stretches, &tid);
    if (last->until && last->losses != losses)
        add_time(&slices->grid, activity_key(CELL_LOST, stretch->thread.index),
                 (struct interval){last->until, stretch->time.from});
    *last = (struct last_stretch){tid, stretch->next ? stretch->time.until : 0, losses};
}

static void add_stretch(void *context, const struct stretch *stretch)
{
    static const enum cell_state states[] = {[ACTIVITY_RUNNING] = CELL_RUNNING,
                                             [ACTIVITY_RUNNABLE] = CELL_RUNNABLE,
                                             [ACTIVITY_BLOCKED] = CELL_BLOCKED};
    struct slices *slices = context;
    struct cell_key key = activity_key(states[stretch->state], stretch->thread.index);
    if (key.state == CELL_BLOCKED)
        key.stack = chain_of(slices, stretch->stack);
    if (key.state == CELL_BLOCKED && stretch->waker && !slices->has_wait_samples)
        note_traced_waker(slices, &key, stretch->waker);
    if (!slices->has_wall_clock)
        add_lost_time(slices, stretch);
    if (!slices->has_wait_samples || key.state == CELL_RUNNING)
        add_time(&slices->grid, key, stretch->time);
}

/* A wait comes when it ends, which may be long after later samples. And a range may begin inside a
 * span, with no sample near. */
static uint64_t find_origin(const struct worker *worker, uint64_t first_time)
{
    uint64_t start = recording_times(worker->recording).from;
    uint64_t first_wait = worker->recording->tally->first_wait;
    if (worker->time_ranges->count && start && start != UINT64_MAX)
        return MAX(start, worker->time_ranges->items[0].from);
    return first_wait && first_time && !worker->time_ranges->count ? MIN(first_time, first_wait)
                                                                   : first_time;
}

static void stop_holding(struct slices *slices)
{
    warnings_add(slices->recording->catalog->warnings, "limit",
                 "there are too many samples to tie to their spans and to the critical path; "
                 "choose a part with --time");
    held_samples_flush(&slices->held, &slices->grid, &slices->path, false);
    slices->has_enclosures = slices->has_critical_path = false;
}

static struct error *commit(struct worker *worker)
{
    struct slices *slices = worker->context;
    struct slicing_worker *state = worker->state;
    if (!slices->grid.origin)
        slices->grid.origin = find_origin(worker, state->first_time);
    vector_for_each (item, &state->samples)
        add_sample(slices, item);
    if (held_samples_are_too_many(&slices->held))
        stop_holding(slices);
    state->samples.count = state->first_time = 0;
    return NULL;
}

static void release(struct worker *worker)
{
    struct slicing_worker *state = worker->state;
    vector_deinit(&state->samples);
}

struct path_part {
    struct grid *grid;
    struct cell_key key;
};

static void add_path_part(void *context, struct interval time)
{
    struct path_part *part = context;
    add_time(part->grid, part->key, time);
}

static void add_critical_path(struct slices *slices, const interval_list *ranges)
{
    const struct recording *recording = slices->recording;
    vector_for_each (thread, &slices->path.threads) {
        int32_t tid = (int32_t)thread->key;
        struct thread_id id;
        if (!recording_find_thread(recording, tid, LATEST_MOMENT, &id) ||
            (slices->filter && !filter_accepts_thread(slices->filter, recording->catalog,
                                                      catalog_thread(recording->catalog, id))))
            continue;
        vector_for_each (time, &thread->times)
            recording_clip(
                recording, ranges, tid,
                (struct interval){time->from, MIN(time->until, recording->tally->last_time)},
                add_path_part,
                &(struct path_part){&slices->grid, activity_key(CELL_CRITICAL, id.index)});
    }
}

/* After the other consumers' ends, which give the last spans. */
static void finish(void *context, UNUSED const struct recording *recording,
                   const interval_list *ranges)
{
    struct slices *slices = context;
    slices->has_critical_path =
        slices->has_critical_path && path_search_finish(&slices->search, &slices->path);
    thread_times_settle(&slices->path);
    held_samples_flush(&slices->held, &slices->grid, &slices->path, slices->has_enclosures);
    add_critical_path(slices, ranges);
}

/* The first event whose samples each stand for a known time on a CPU. */
static const struct event_desc *find_clock(const struct event_table *events)
{
    vector_for_each (event, &events->list) {
        const struct perf_event_attr *attr = &(*event)->attr;
        bool is_cycles =
            attr->type == PERF_TYPE_HARDWARE && (uint32_t)attr->config == PERF_COUNT_HW_CPU_CYCLES;
        if (event_counts_time(*event) || (is_cycles && attr->freq && attr->sample_freq))
            return *event;
    }
    return NULL;
}

/* From --wall or --off-cpu. */
static bool has_wait_samples(const struct event_table *events)
{
    vector_for_each (event, &events->list) {
        if (event_is_wall_clock(*event) ||
            ((*event)->flagged && event_counts_time(*event) && !event_is_timer(*event)))
            return true;
    }
    return false;
}

static struct error *plan_spans(struct slices *slices, const struct span_choice *choice)
{
    struct spans *spans = &slices->of_spans.spans;
    profile_loader_init(&slices->of_spans, slices->recording->catalog, slices->filter, choice);
    spans->each = add_span;
    spans->holders.each = add_blame;
    spans->context = spans->holders.context = slices;
    spans->for_table = true;
    struct error *no_pairs = profile_loader_begin(&slices->of_spans, slices->recording);
    if (no_pairs && !span_choice_is_empty(choice))
        return no_pairs;
    slices->has_spans = slices->has_enclosures = !error_discard(no_pairs);
    return NULL;
}

struct error *slices_read(struct slices *slices, struct recording *recording,
                          const struct filter *filter, const struct span_choice *choice)
{
    const struct event_table *events = &recording->info.events;
    slices->recording = recording;
    slices->filter = filter;
    slices->clock = find_clock(events);
    slices->has_wall_clock = events_have_wall_clock(events);
    slices->has_wait_samples = has_wait_samples(events);
    slices->has_critical_path = slices->has_wall_clock && events_have_wakers(events);
    slices->states = (struct timeline){.on_stretch = add_stretch,
                                       .context = slices,
                                       .filter = filter,
                                       .reader.wants_stacks = !slices->has_wait_samples};
    profile_loader_init(&slices->of_samples, recording->catalog, filter, NULL);
    slices->of_samples.profile.only_accepted = true;
    if (choice)
        TRY(plan_spans(slices, choice));

    /* The first sets the grid's origin, which the others need. */
    const struct consumer consumers[] = {
        {.ordered = true,
         .context = slices,
         .state_size = sizeof(struct slicing_worker),
         .filter = filter,
         .sample = take_sample,
         .takes_parts = true,
         .side_record = take_side_record,
         .commit = commit,
         .release = release},
        profile_loader_consumer(&slices->of_samples),
        timeline_consumer(&slices->states),
        lineage_consumer(&slices->lineage),
        slices->has_spans ? profile_loader_consumer(&slices->of_spans) : (struct consumer){0},
        slices->has_critical_path ? path_search_consumer(&slices->search) : (struct consumer){0},
        {.context = slices, .filter = filter, .finish = finish},
    };
    TRY(pipeline_run(recording, consumers, ARRAY_SIZE(consumers)));
    slices->states_have_gaps |=
        scheduler_warn_of_gaps(&slices->states.scheduler, recording->catalog->warnings);
    return NULL;
}

void slices_deinit(struct slices *slices)
{
    grid_deinit(&slices->grid);
    profile_loader_deinit(&slices->of_samples);
    profile_loader_deinit(&slices->of_spans);
    lineage_deinit(&slices->lineage);
    held_samples_deinit(&slices->held);
    timeline_deinit(&slices->states);
    path_search_deinit(&slices->search);
    thread_times_deinit(&slices->path);
    table_deinit(&slices->last_stretches);
    table_deinit(&slices->waker_kinds);
}

struct stack waker_part(const struct catalog *catalog, struct stack_id id)
{
    struct stack stack = catalog_stack(catalog, id);
    for (size_t i = 2; i < stack.depth; i++) {
        if (catalog_location(catalog, stack.frames[i])->marker == MARKER_WOKEN_BY)
            return (struct stack){stack.frames[1], stack.frames + 1, i - 1, .has_chain = true};
    }
    return stack;
}
