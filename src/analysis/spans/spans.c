#include "analysis/spans/spans.h"

#include "analysis/spans/lock_names.h"
#include "analysis/spans/span_worker.h"
#include "pipeline/stacks/catalog_copy.h"
#include "pipeline/stacks/frames.h"
#include "probe/call_fields.h"

static const interval_list all_times;

void spans_init(struct spans *spans, struct profile *profile, const struct span_choice *choice,
                const struct filter *filter)
{
    *spans = (struct spans){
        .profile = profile, .choice = choice, .filter = filter, .ranges = &all_times};
}

void spans_deinit(struct spans *spans)
{
    span_plan_deinit(&spans->plan);
    pairing_deinit(&spans->pairing);
    run_queue_deinit(&spans->run_queue);
    calls_deinit(&spans->calls);
    tolls_deinit(&spans->tolls);
    open_spans_deinit(&spans->open);
    holders_deinit(&spans->holders);
    table_deinit(&spans->noted_threads);
    table_deinit(&spans->kind_sets);
    table_deinit(&spans->spliced);
    vector_deinit(&spans->slowest);
    vector_deinit(&spans->row_threads);
}

/* The begin's fields, with the kind filled in. */
static uint32_t with_kind(struct spans *spans, const struct span_mark *begin)
{
    struct profile *profile = spans->profile;
    uint64_t key =
        (uint64_t)begin->fields << 24 | (uint64_t)begin->mark.rule << 8 | begin->lock_kind;
    struct u64_entry *known = u64_table_get(&spans->kind_sets, key);
    if (!known->value) {
        const char *kind = begin->lock_kind ? lock_kind_name(begin->lock_kind)
                                            : spans->plan.kinds.items[begin->mark.rule];
        struct bytes set = interner_bytes(&profile->field_sets, begin->fields);
        AUTO_FREE struct name_id *names = xmemdup(set.data, set.size);
        for (size_t i = 0; i < profile->fields.count; i++) {
            if (!strcmp(profile->fields.items[i], FIELD_SPAN_KIND))
                names[i] = catalog_add_name(profile->catalog, kind);
        }
        known->value = 1 + (uint64_t)interner_add_shared(&profile->field_sets, names, set.size);
    }
    return (uint32_t)(known->value - 1);
}

/* One thread stands for all that the rows do not tell apart. Warnings name its process, so each
 * name of a process gets a pid of its own, below those that exist. */
static struct thread_id stand_in_for(struct spans *spans, struct thread_id id)
{
    struct catalog *catalog = spans->profile->catalog;
    struct thread thread = *catalog_thread(catalog, id);
    if (spans->tasks == SPANS_BY_PROCESS) {
        thread.tid = thread.pid;
        return catalog_add_thread(catalog, &thread);
    }
    const char *process =
        machine_task(spans->recording->machine, thread.pid, thread.pid, UINT64_MAX - 1).comm;
    struct name_id name = process ? catalog_add_name(catalog, process) : thread.comm;
    thread.pid = thread.tid = -2 - (int32_t)name.index;
    struct thread_id stand_in = catalog_add_thread(catalog, &thread);
    profile_name_task(spans->profile, stand_in, thread.pid, name);
    return stand_in;
}

static ALWAYS_INLINE struct thread_id row_thread(struct spans *spans, struct thread_id id)
{
    if (spans->tasks == SPANS_BY_THREAD)
        return id;
    if (UNLIKELY(id.index >= spans->row_threads.count))
        vector_extend(&spans->row_threads, (size_t)id.index + 1);
    uint32_t *known = &spans->row_threads.items[id.index];
    if (UNLIKELY(!*known))
        *known = 1 + stand_in_for(spans, id).index;
    return (struct thread_id){*known - 1};
}

static ALWAYS_INLINE struct profile_key row_key(struct spans *spans, const struct profile_key *key)
{
    return (struct profile_key){key->event,
                                row_thread(spans, key->thread),
                                spans->profile->by_cpu ? key->cpu : NO_CPU,
                                key->stack,
                                key->fields,
                                key->name};
}

static ALWAYS_INLINE void add_to_profile(struct spans *spans, const struct span *span)
{
    struct profile_key key = row_key(spans, &span->key);
    struct profile_row *row = table_get(&spans->profile->rows, &key);
    if (UNLIKELY(!row->durations)) {
        row->durations = NEW(struct statistics);
        u64_table_get(&spans->noted_threads, key.thread.index);
    }
    row->count++;
    row->weight += span->duration - span->overlap;
    row->durations->overlap += span->overlap;
    row->durations->within_cost += span->is_within_cost;
    statistics_add(row->durations, span->duration, span->failed);
    statistics_add_bucket(row->durations, histogram_bucket(span->duration), 1);
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->duration != b->duration ? COMPARE(b->duration, a->duration)
                                      : COMPARE(a->start, b->start);
}

static void trim_slowest(struct spans *spans)
{
    vector_sort(&spans->slowest, compare_spans);
    if (!spans->slowest.count || spans->slowest.count < spans->slowest_wanted)
        return;
    spans->slowest.count = spans->slowest_wanted;
    spans->slowest_floor = vector_last(&spans->slowest)->duration;
}

static bool in_ranges(const struct spans *spans, uint64_t time)
{
    return filter_in_range(&(struct filter){0}, spans->ranges, time, NO_CPU);
}

/* Keeps the share of the duration that lies in the filter's times. False if there is none. */
static ALWAYS_INLINE bool clip(const struct spans *spans, struct span *span)
{
    if (LIKELY(!spans->ranges->count))
        return true;
    uint64_t whole = span->end - span->start;
    if (!whole)
        return in_ranges(spans, span->start);
    uint64_t part = time_in_ranges(spans->ranges, (struct interval){span->start, span->end});
    span->duration = (uint64_t)(((wide_sum)span->duration * part + whole - 1) / whole);
    return part;
}

static void pass_on(const struct spans *spans, const struct span *span)
{
    if (!spans->ranges->count || span->start == span->end) {
        spans->each(spans->context, span);
        return;
    }
    uint64_t inside = time_in_ranges(spans->ranges, (struct interval){span->start, span->end});
    vector_for_each (range, spans->ranges) {
        struct span part = *span;
        part.start = MAX(span->start, range->from);
        part.end = MIN(span->end, range->until);
        if (part.start >= part.end)
            continue;
        part.duration = (uint64_t)((wide_sum)span->duration * (part.end - part.start) / inside);
        part.overlap = (uint64_t)((wide_sum)span->overlap * (part.end - part.start) / inside);
        spans->each(spans->context, &part);
    }
}

/* A stretch counts when both of its ends were seen, in order. */
static void add_stages(struct spans *spans, const struct span *span, const uint64_t *times)
{
    size_t count = spans->choice->stages.count;
    struct profile_key key = span->key;
    for (size_t i = 0; i <= count; i++) {
        uint64_t from = i ? times[i - 1] : span->start;
        uint64_t until = i < count ? times[i] : span->end;
        key.event = spans->stage_events[i];
        struct span stage = {.key = key, .start = from, .end = until, .duration = until - from};
        if ((from || !i) && until && until >= from && clip(spans, &stage))
            add_to_profile(spans, &stage);
    }
}

static ALWAYS_INLINE struct span span_between(struct spans *spans, const struct span_mark *begin,
                                              const struct span_mark *end)
{
    uint32_t cpu = begin->mark.cpu == (uint16_t)NO_CPU ? NO_CPU : begin->mark.cpu;
    uint32_t fields = spans->has_kinds ? with_kind(spans, begin) : begin->fields;
    return (struct span){
        .key = {spans->event, begin->thread, cpu, begin->stack, fields, begin->name},
        .start = begin->mark.time,
        .end = end->mark.time,
        .duration = end->mark.time - begin->mark.time,
        .result = end->result,
        .failed = end->failed};
}

/* A span is long enough by its whole duration, and is then clipped. */
static ALWAYS_INLINE bool select_span(const struct spans *spans, const struct span_mark *begin,
                                      struct span *span)
{
    return !begin->silent && span->duration >= spans->least_duration && clip(spans, span);
}

static ALWAYS_INLINE void add_span(struct spans *spans, const struct span_mark *begin,
                                   const struct span *span, const uint64_t *stage_times)
{
    add_to_profile(spans, span);
    if (UNLIKELY(begin->was_found))
        warnings_add(spans->profile->catalog->warnings, "under_way",
                     "calls that were already blocked when the capture began are timed from then, "
                     "so they really took longer");
    /* The rule of --begin and --end comes first. */
    if (stage_times && !begin->mark.rule)
        add_stages(spans, span, stage_times);
    if (spans->slowest_wanted && span->duration >= spans->slowest_floor) {
        vector_push(&spans->slowest, *span);
        if (spans->slowest.count / 2 > spans->slowest_wanted)
            trim_slowest(spans);
    }
    if (spans->each)
        pass_on(spans, span);
}

static void add_open(struct spans *spans, const struct span_mark *begin, uint64_t until)
{
    if (!spans->for_table || until <= begin->mark.time)
        return;
    struct span span = span_between(spans, begin, &(struct span_mark){.mark.time = until});
    if (!select_span(spans, begin, &span))
        return;
    struct profile_key key = row_key(spans, &span.key);
    profile_note_thread(spans->profile, spans->recording, key.thread);
    open_spans_add(&spans->open, key, span.duration);
    span.is_open = true;
    /* Of a span that belongs to no task, it is more likely that the end was not recorded. */
    if (spans->each && begin->mark.incarnation)
        pass_on(spans, &span);
}

static void end_futex_wait(struct spans *spans, const struct span_mark *begin,
                           const struct span_mark *end, struct span span)
{
    struct profile_key row = row_key(spans, &span.key);
    holders_end_wait(&spans->holders, begin, end, select_span(spans, begin, &span) ? &row : NULL,
                     spans->profile->catalog, spans->ranges);
}

/* Spans go by pointer here: a copy of one that was just filled in stalls the processor. */
static ALWAYS_INLINE void finish_span(struct spans *spans, const struct span_mark *begin,
                                      const struct span_mark *end, struct span *span,
                                      const uint64_t *stage_times)
{
    if (UNLIKELY(begin->futex_role && spans->for_table && !begin->silent)) {
        end_futex_wait(spans, begin, end, *span);
        if (end->futex_role == FUTEX_INTERRUPTED) {
            *table_get(&spans->open.interrupted, &begin->mark.key) =
                (struct interrupted_wait){begin->mark.key, *begin, *end};
            return;
        }
    }
    if (select_span(spans, begin, span))
        add_span(spans, begin, span, stage_times);
}

static void end_interrupted(struct spans *spans, struct interrupted_wait wait, bool went_on)
{
    table_remove(&spans->open.interrupted, &wait.key);
    struct span span = span_between(spans, &wait.begin, &wait.end);
    if (!went_on)
        add_open(spans, &wait.begin, span.end);
    else if (select_span(spans, &wait.begin, &span))
        add_span(spans, &wait.begin, &span, NULL);
}

static void take_futex_call(struct spans *spans, const struct span_mark *begin)
{
    const struct interrupted_wait *wait = table_find(&spans->open.interrupted, &begin->mark.key);
    if (wait)
        end_interrupted(spans, *wait, wait->begin.mark.incarnation == begin->mark.incarnation);
    holders_feed(&spans->holders, begin, spans->profile->catalog, spans->ranges);
}

static void take_pair(void *context, const struct mark *first, const struct mark *last,
                      const uint64_t *stage_times)
{
    const struct span_mark *begin = (const struct span_mark *)first,
                           *end = (const struct span_mark *)last;
    struct span span = span_between(context, begin, end);
    finish_span(context, begin, end, &span, stage_times);
}

static void finish_call(struct spans *spans, const struct timed_mark *begin,
                        const struct timed_mark *end, struct span *span)
{
    struct span part = *span;
    bool wanted = select_span(spans, &begin->span, &part);
    span->overlap = calls_finish(&spans->calls, begin, wanted ? part.duration : 0);
    if (begin->span.silent || !(wanted || in_ranges(spans, span->start)))
        return;
    struct function_tally *tally = calls_tally(&spans->calls, begin);
    tally->calls += wanted;
    tally->within_cost += wanted && span->is_within_cost;
    tally->tail_calls += !!(end->site & CALL_SITE_TAIL_CALL);
    tally->guessed_errors += span->failed && end->site & CALL_SITE_UNTYPED;
}

static void take_timed_pair(void *context, const struct mark *first, const struct mark *last,
                            const uint64_t *stage_times)
{
    struct spans *spans = context;
    const struct timed_mark *begin = (const struct timed_mark *)first,
                            *end = (const struct timed_mark *)last;
    struct span span = span_between(spans, &begin->span, &end->span);
    /* Stages add up to their span, and the events between them have no known cost. */
    if (!stage_times || first->rule) {
        struct net_time net = tolls_net_time(&spans->tolls, begin, end);
        span.duration = net.duration;
        span.is_within_cost = net.is_within_cost;
        spans->is_net |= net.is_within_cost || net.duration < span.end - span.start;
    }
    span.is_call = begin->by_frame;
    if (begin->by_frame)
        finish_call(spans, begin, end, &span);
    finish_span(spans, &begin->span, &end->span, &span, stage_times);
}

/* Another call has taken its frame, or its thread is gone. */
static void note_if_abandoned(struct spans *spans, const struct timed_mark *begin,
                              enum unmatched_cause cause)
{
    if (!begin->by_frame ||
        !(cause == UNMATCHED_NO_PARTNER ||
          (cause == UNMATCHED_STILL_OPEN && !tolls_thread_lives(&spans->tolls, begin->tid))))
        return;
    spans->abandoned++;
    calls_tally(&spans->calls, begin)->abandoned++;
}

static uint64_t end_of(const struct recording *recording)
{
    return MAX(recording->tally->last_time, recording->info.end_time);
}

static void take_unmatched(void *context, const struct mark *mark, enum unmatched_cause cause)
{
    struct spans *spans = context;
    if (cause == UNMATCHED_LIMIT && !spans->hit_limit) {
        spans->hit_limit = true;
        warnings_add(spans->profile->catalog->warnings, "limit",
                     "more than %zu spans were open at once, and were given up as unmatched; check "
                     "that --key ties each end to its begin",
                     MOST_OPEN_SPANS);
    }
    const struct span_mark *lone = (const struct span_mark *)mark;
    if (lone->silent)
        return;
    if (mark->role == MARK_BEGIN && lone->futex_role)
        holders_end_wait(&spans->holders, lone, NULL, NULL, spans->profile->catalog, NULL);
    if (spans->is_finishing && open_spans_may_end(&spans->open, lone, spans->recording))
        add_open(spans, lone, end_of(spans->recording));
    if (!in_ranges(spans, mark->time))
        return;
    spans->unmatched_begins += mark->role == MARK_BEGIN;
    spans->unmatched_ends += mark->role == MARK_END;
    if (spans->plan.is_timed && mark->role == MARK_BEGIN)
        note_if_abandoned(spans, (const struct timed_mark *)mark, cause);
    spans->cut_by_loss += cause == UNMATCHED_LOSS && mark->role == MARK_BEGIN;
}

static void take_wait(void *context, struct span_mark *begin, const struct mark *end)
{
    struct spans *spans = context;
    if (begin)
        begin->mark.rule = spans->plan.run_queue_rule;
    if (!end && spans->is_finishing)
        add_open(spans, begin, spans->recording->tally->last_time);
    spans->unmatched_begins += !end && in_ranges(spans, begin->mark.time);
    spans->unmatched_ends += !begin;
    spans->unseen_wakeups += !begin;
    if (begin && end)
        take_pair(spans, &begin->mark, &(struct span_mark){.mark = *end}.mark, NULL);
}

/* The begin that is open in the same thread under any return probe, and began last. */
static const struct span_mark *enclosing_call(const struct spans *spans,
                                              const struct span_mark *mark)
{
    const struct mark *latest = NULL;
    for (uint16_t rule = 0; rule < spans->plan.rules; rule++) {
        const struct mark *open = pairing_find(&spans->pairing, rule, mark->mark.key);
        if (open && open->most_depth && open->incarnation == mark->mark.incarnation &&
            (!latest || open->time > latest->time))
            latest = open;
    }
    return (const struct span_mark *)latest;
}

/* A return probe replaces its function's return address, so unwinding from inside that function
 * stops there. The rest is known: it is the stack with which the function was entered. */
static struct stack_id splice_stacks(struct catalog *catalog, struct stack_id inner_id,
                                     struct stack_id outer_id)
{
    struct stack inner = catalog_stack(catalog, inner_id), outer = catalog_stack(catalog, outer_id);
    if (inner.depth < 2 || !outer.has_chain || inner.depth + outer.depth > UINT16_MAX ||
        catalog_location(catalog, inner.frames[inner.depth - 1])->marker != MARKER_TRUNCATED)
        return inner_id;
    const struct location *last = catalog_location(catalog, inner.frames[inner.depth - 2]);
    const struct location *entry = catalog_location(catalog, outer.frames[0]);
    struct frame function = location_function(last);
    if (last->image != entry->image || !function.function ||
        function.start != location_function(entry).start)
        return inner_id;
    AUTO_VECTOR VECTOR(struct location_id) whole = {0};
    vector_push(&whole, inner.own);
    for (size_t i = 0; i + 1 < inner.depth; i++)
        vector_push(&whole, inner.frames[i]);
    for (size_t i = 1; i < outer.depth; i++)
        vector_push(&whole, outer.frames[i]);
    return catalog_add_stack(catalog, whole.items, whole.count);
}

static void complete_stack(struct spans *spans, struct span_mark *mark)
{
    const struct span_mark *outer = enclosing_call(spans, mark);
    if (!outer)
        return;
    struct u64_entry *known =
        u64_table_get(&spans->spliced, (uint64_t)mark->stack.index << 32 | outer->stack.index);
    if (!known->value)
        known->value =
            1 + (uint64_t)splice_stacks(spans->profile->catalog, mark->stack, outer->stack).index;
    mark->stack.index = (uint32_t)(known->value - 1);
}

static void feed_one(struct spans *spans, struct span_mark *mark)
{
    struct timed_mark *timed = spans->plan.is_timed ? (struct timed_mark *)mark : NULL;
    if (timed && mark->mark.role != MARK_LOSS)
        tolls_add(&spans->tolls, timed);
    if (timed && timed->kind != TIMED_SPAN)
        return;
    if (spans->plan.has_return_probes && mark->mark.role == MARK_BEGIN)
        complete_stack(spans, mark);
    if (timed && timed->by_frame)
        calls_feed(&spans->calls, &spans->pairing, timed);
    else
        pairing_feed(&spans->pairing, mark, spans->pairing.options.mark_size);
    if (mark->mark.role == MARK_BEGIN && mark->futex_role && spans->for_table)
        take_futex_call(spans, mark);
}

static void feed(struct spans *spans, char *marks, size_t size)
{
    if (!spans->plan.has_return_probes && !spans->plan.is_timed && !spans->plan.has_futexes) {
        pairing_feed(&spans->pairing, marks, size);
        return;
    }
    for (size_t at = 0; at < size; at += spans->pairing.options.mark_size)
        feed_one(spans, (struct span_mark *)(marks + at));
}

/* Marks and changes take turns, so that spans come in the order of their ends. */
static struct error *commit(struct worker *worker)
{
    struct spans *spans = worker->context;
    struct span_worker *state = worker->state;
    char *marks = worker->output.data;
    size_t size = worker->output.size, fed = 0;
    spans->ranges = spans->run_queue.ranges = worker->time_ranges;
    vector_for_each (exit, &state->exits)
        *u64_table_get(&spans->open.exits, exit->key) = *exit;
    state->exits.count = 0;
    vector_for_each (change, &state->changes) {
        size_t due = fed;
        while (due < size && ((struct mark *)(marks + due))->time <= change->time)
            due += spans->pairing.options.mark_size;
        if (due > fed)
            feed(spans, marks + fed, due - fed);
        fed = due;
        scheduler_apply(&spans->run_queue.scheduler, change);
    }
    state->changes.count = 0;
    if (size > fed)
        feed(spans, marks + fed, size - fed);
    return NULL;
}

static void find_empty_fields(void *context, UNUSED const struct recording *recording)
{
    struct spans *spans = context;
    struct profile *profile = spans->profile;
    AUTO_FREE struct name_id *names = xcalloc(profile->fields.count, sizeof *names);
    if (profile->fields.count && spans->plan.has_run_queue)
        spans->no_fields =
            interner_add_shared(&profile->field_sets, names, profile->fields.count * sizeof *names);
}

static void note_threads(struct worker *worker)
{
    struct spans *spans = worker->context;
    vector_for_each (noted, &spans->noted_threads)
        profile_note_thread(spans->profile, worker->recording,
                            (struct thread_id){(uint32_t)noted->key});
    table_clear(&spans->noted_threads);
}

static void finish(void *context, const struct recording *recording, const interval_list *ranges)
{
    struct spans *spans = context;
    spans->ranges = spans->run_queue.ranges = ranges;
    spans->is_finishing = true;
    scheduler_finish(&spans->run_queue.scheduler, recording->tally->last_time);
    pairing_finish(&spans->pairing);
    while (spans->open.interrupted.count)
        end_interrupted(spans, *vector_last(&spans->open.interrupted), false);
    table_clear(&spans->open.exits);
    spans->is_finishing = false;
    calls_warn(&spans->calls, spans->profile->catalog);
    trim_slowest(spans);
    /* Only a trace of chosen tasks has this kind of record. */
    if (spans->unseen_wakeups && recording->tally->by_type[PERF_RECORD_SWITCH])
        warnings_add(spans->profile->catalog->warnings, "wakeups",
                     "%" PRIu64
                     " waits for a CPU are missing, because the kernel did not show these tasks "
                     "the wake-ups that came from interrupts and other tasks; capture as root, "
                     "where BPF sees them all, or use -a with --comms",
                     spans->unseen_wakeups);
    spans->profile->lost += recording_lost(recording);
}

/* Whether each span is one thread's own affair, and the order of their ends does not matter. */
static bool threads_are_independent(const struct spans *spans)
{
    const struct span_plan *plan = &spans->plan;
    if (plan->is_timed || plan->has_run_queue || plan->has_locks || plan->has_futexes ||
        spans->each || spans->slowest_wanted)
        return false;
    vector_for_each (bindings, &plan->by_event) {
        vector_for_each (binding, bindings) {
            if (binding->key[0].source != KEY_THREAD)
                return false;
        }
    }
    return true;
}

struct consumer spans_consumer(struct spans *spans)
{
    return (struct consumer){.ordered = true,
                             .threads_are_independent = threads_are_independent(spans),
                             .context = spans,
                             .state_size = sizeof(struct span_worker),
                             .filter = spans->filter,
                             .sample = span_worker_mark_sample,
                             .side_record = span_worker_mark_side_record,
                             .commit = commit,
                             .window_done = note_threads,
                             .release = span_worker_release,
                             .rescue = spans_rescue,
                             .window_begins = find_empty_fields,
                             .finish = finish};
}

static void add_events(struct spans *spans)
{
    struct profile_event event = {.is_spans = true, .weighs_time = true};
    vector_for_each (recorded, &spans->recording->info.events.list) {
        bool begins = change_reader_traces(&spans->run_queue.reader, *recorded);
        vector_for_each (binding, &spans->plan.by_event.items[(*recorded)->index])
            begins |= binding->model.role == MARK_BEGIN;
        event.has_stacks |= begins && event_has_stacks(*recorded);
        event.was_unwound_live |= begins && (*recorded)->flagged;
        event.uses_frame_pointers |= begins && event_uses_frame_pointers(*recorded);
    }
    AUTO_FREE char *title = string_list_join(&spans->plan.titles, ", ");
    event.name = spans->has_event ? spans->profile->events.items[spans->event].name : title;
    spans->event = profile_add_event(spans->profile, event, 0);
    spans->has_event = true;
    const struct span_choice *choice = spans->choice;
    for (size_t i = 0; choice->stages.count && i <= choice->stages.count; i++) {
        AUTO_FREE char *name =
            xasprintf("stage %zu: %s -> %s", i + 1, i ? choice->stages.items[i - 1] : choice->begin,
                      i < choice->stages.count ? choice->stages.items[i] : choice->end);
        event.name = name;
        spans->stage_events[i] = profile_add_event(spans->profile, event, 0);
    }
}

struct error *spans_begin_recording(struct spans *spans, struct recording *recording)
{
    span_plan_deinit(&spans->plan);
    pairing_deinit(&spans->pairing);
    run_queue_deinit(&spans->run_queue);
    calls_deinit(&spans->calls);
    tolls_deinit(&spans->tolls);
    spans->recording = recording;
    TRY(span_plan_init(&spans->plan, spans->choice, recording));
    /* The rows of an earlier recording cannot gain a field. */
    string_list *fields = &spans->profile->fields;
    spans->has_kinds |= span_plan_has_kinds(&spans->plan) && !spans->profile->rows.count;
    if (spans->has_kinds && !string_list_contains(fields, FIELD_SPAN_KIND))
        string_list_add(fields, FIELD_SPAN_KIND);
    table_clear(&spans->kind_sets);
    spans->run_queue =
        (struct run_queue){.on_wait = take_wait, .context = spans, .filter = spans->filter};
    if (spans->plan.has_run_queue)
        run_queue_begin(&spans->run_queue, recording);
    add_events(spans);
    bool is_timed = spans->plan.is_timed;
    pairing_init(&spans->pairing,
                 &(struct pairing_options){.mark_size = is_timed ? sizeof(struct timed_mark)
                                                                 : sizeof(struct span_mark),
                                           .with_stages = spans->choice->stages.count > 0,
                                           .recording = recording,
                                           .context = spans,
                                           .paired = is_timed ? take_timed_pair : take_pair,
                                           .unmatched = take_unmatched});
    return NULL;
}

static void rescue_begin(void *context, struct mark *mark)
{
    struct catalog_copier *copier = context;
    struct span_mark *begin = (struct span_mark *)mark;
    begin->thread = catalog_copy_thread(copier, begin->thread);
    /* One that a switch record made has no stack, and there may be none at all. */
    if (copier->from->stacks.count)
        begin->stack = catalog_copy_stack(copier, begin->stack);
}

struct rescue {
    const struct machine *machine;
    const struct catalog *from;
};

/* As the call to exit_group of a process that is long gone. */
static bool belongs_to_dead_task(void *context, const struct mark *mark)
{
    const struct rescue *rescue = context;
    const struct thread *thread =
        catalog_thread(rescue->from, ((const struct span_mark *)mark)->thread);
    return mark->incarnation &&
           !machine_task(rescue->machine, thread->pid, thread->tid, UINT64_MAX - 1).incarnation;
}

static void rescue_key(struct catalog_copier *copier, struct profile_key *key)
{
    key->thread = catalog_copy_thread(copier, key->thread);
    key->stack = catalog_copy_stack(copier, key->stack);
}

static void rescue_rows(struct catalog_copier *copier, profile_rows *old)
{
    profile_rows rows = {0};
    vector_for_each (row, old) {
        rescue_key(copier, &row->key);
        *table_get(&rows, &row->key) = *row;
    }
    table_deinit(old);
    *old = rows;
}

void spans_rescue(void *context, struct catalog_copier *copier)
{
    struct spans *spans = context;
    pairing_give_up_if(&spans->pairing, belongs_to_dead_task,
                       &(struct rescue){spans->recording->machine, copier->from});
    pairing_for_each_open(&spans->pairing, rescue_begin, copier);
    rescue_rows(copier, &spans->profile->rows);
    rescue_rows(copier, &spans->open.rows);
    rescue_rows(copier, &spans->holders.rows);
    open_spans_rescue(&spans->open, spans->recording->machine, copier);
    holders_rescue(&spans->holders, copier);
    vector_for_each (span, &spans->slowest)
        rescue_key(copier, &span->key);
    vector_deinit(&spans->row_threads);
    table_clear(&spans->spliced);
    run_queue_rescue(&spans->run_queue, copier);
}

bool spans_use_event(const struct spans *spans, const struct event_desc *event)
{
    return change_reader_traces(&spans->run_queue.reader, event) ||
           (event->index < spans->plan.by_event.count &&
            spans->plan.by_event.items[event->index].count);
}

void spans_list_holders(struct spans *spans)
{
    if (!spans->holders.rows.count)
        return;
    struct profile_event event = spans->profile->events.items[spans->event];
    event.name = "holders";
    event.is_spans = false;
    uint32_t index = profile_add_event(spans->profile, event, 0);
    vector_for_each (row, &spans->holders.rows) {
        struct profile_row holder = *row;
        holder.key.event = index;
        *table_get(&spans->profile->rows, &holder.key) = holder;
    }
}

void spans_warn_of_unmatched(const struct spans *spans)
{
    if (spans->unmatched_begins || spans->unmatched_ends)
        warnings_add(spans->profile->catalog->warnings, "unmatched",
                     "%" PRIu64 " begin%s and %" PRIu64 " end%s of spans have no partner in the "
                     "recording, as when a call outlasts it, and are left out",
                     spans->unmatched_begins, plural(spans->unmatched_begins),
                     spans->unmatched_ends, plural(spans->unmatched_ends));
}
