#include "analysis/spans/spans.h"

#include "analysis/spans/span_worker.h"
#include "analysis/spans/spans_parts.h"
#include "pipeline/stacks/catalog_copy.h"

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

static void feed_one(struct spans *spans, struct span_mark *mark)
{
    struct timed_mark *timed = spans->plan.is_timed ? (struct timed_mark *)mark : NULL;
    if (timed && mark->mark.role != MARK_LOSS)
        tolls_add(&spans->tolls, timed);
    if (timed && timed->kind != TIMED_SPAN)
        return;
    if (spans->plan.has_return_probes && mark->mark.role == MARK_BEGIN)
        spans_complete_stack(spans, mark);
    if (timed && timed->by_frame)
        calls_feed(&spans->calls, &spans->pairing, timed);
    else
        pairing_feed(&spans->pairing, mark, spans->pairing.options.mark_size);
    if (mark->mark.role == MARK_BEGIN && mark->futex_role &&
        (spans->for_table || spans->holders.only_finds_idle))
        spans_take_futex_call(spans, mark);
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
    spans_settle_rows(spans);
    table_clear(&spans->open.exits);
    spans->is_finishing = false;
    calls_warn(&spans->calls, spans->profile->catalog);
    /* Only a trace of chosen tasks has this kind of record. */
    if (spans->unseen_wakeups && recording->tally->by_type[PERF_RECORD_SWITCH])
        warnings_add(spans->profile->catalog->warnings, "wakeups",
                     "%" PRIu64
                     " waits for a CPU are missing, because the kernel did not show these tasks "
                     "the wake-ups that came from interrupts and other tasks; capture as root, "
                     "where BPF sees them all, or use -a with --comms",
                     spans->unseen_wakeups);
    profile_note_losses(spans->profile, recording);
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
    spans->least_duration = MAX(spans->least_duration, recording->shortest_span);
    spans->calls.nests_across_functions = spans->weighs_own_time;
    TRY(span_plan_init(&spans->plan, spans->choice, recording));
    /* The rows of an earlier recording cannot gain a field. */
    string_list *fields = &spans->profile->fields;
    spans->has_kinds |= span_plan_has_kinds(&spans->plan) && !spans->profile->rows.count;
    if (spans->has_kinds && !string_list_contains(fields, FIELD_SPAN_KIND))
        string_list_add(fields, FIELD_SPAN_KIND);
    table_clear(&spans->kind_sets);
    spans->run_queue =
        (struct run_queue){.on_wait = spans_take_wait, .context = spans, .filter = spans->filter};
    if (spans->plan.has_run_queue)
        run_queue_begin(&spans->run_queue, recording);
    add_events(spans);
    bool is_timed = spans->plan.is_timed;
    pairing_init(&spans->pairing,
                 &(struct pairing_options){
                     .mark_size = is_timed ? sizeof(struct timed_mark) : sizeof(struct span_mark),
                     .with_stages = spans->choice->stages.count > 0,
                     .recording = recording,
                     .context = spans,
                     .paired = is_timed ? spans_take_timed_pair : spans_take_pair,
                     .unmatched = spans_take_unmatched});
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
           !machine_task(rescue->machine, thread->pid, thread->tid, LATEST_MOMENT).incarnation;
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

void spans_set_idle_waits_apart(const struct spans *spans, struct profile *profile)
{
    if (!spans->plan.has_futexes)
        return;
    struct profile_event event = profile->events.items[spans->event];
    event.name = "idle waits";
    const uint32_t idle = profile_add_event(profile, event, 0);
    profile_rows moved = {0};
    vector_for_each (row, &profile->rows) {
        struct profile_key key = row->key;
        /* "[others]" is no lock's name, and stays where it is. */
        struct name_id name =
            catalog_add_name(spans->profile->catalog, catalog_name(profile->catalog, key.name));
        if ((key.event == spans->event || key.event == idle) && holders_know(&spans->holders, name))
            key.event = holders_is_idle(&spans->holders, name) ? idle : spans->event;
        profile_rows_add(&moved, key, row);
    }
    profile_reset(profile);
    table_deinit(&profile->rows);
    profile->rows = moved;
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
