/* Turns the marks that were paired, or left alone, into spans, and adds those to the rows. */
#include "analysis/spans/lock_names.h"
#include "analysis/spans/spans_parts.h"
#include "probe/call_fields.h"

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
        machine_task(spans->recording->machine, thread.pid, thread.pid, LATEST_MOMENT).comm;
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
    if (!went_on) {
        add_open(spans, &wait.begin, span.end);
        spans->unmatched_begins += in_ranges(spans, span.start);
    } else if (select_span(spans, &wait.begin, &span)) {
        add_span(spans, &wait.begin, &span, NULL);
    }
}

void spans_take_futex_call(struct spans *spans, const struct span_mark *begin)
{
    const struct interrupted_wait *wait = table_find(&spans->open.interrupted, &begin->mark.key);
    if (wait)
        end_interrupted(spans, *wait, wait->begin.mark.incarnation == begin->mark.incarnation);
    holders_feed(&spans->holders, begin, spans->profile->catalog, spans->ranges);
}

void spans_take_pair(void *context, const struct mark *first, const struct mark *last,
                     const uint64_t *stage_times)
{
    const struct span_mark *begin = (const struct span_mark *)first,
                           *end = (const struct span_mark *)last;
    struct span span = span_between(context, begin, end);
    finish_span(context, begin, end, &span, stage_times);
}

/* What a span takes from the call around it. One that the filter hides is still not that call's own
 * time. */
static uint64_t time_taken(const struct spans *spans, const struct span_mark *begin,
                           struct span span)
{
    bool counts = (!begin->silent || spans->weighs_own_time) &&
                  span.duration >= spans->least_duration && clip(spans, &span);
    return counts ? span.duration : 0;
}

static void finish_call(struct spans *spans, const struct timed_mark *begin,
                        const struct timed_mark *end, struct span *span)
{
    struct span part = *span;
    bool wanted = select_span(spans, &begin->span, &part);
    span->overlap = calls_finish(&spans->calls, begin, time_taken(spans, &begin->span, *span));
    if (begin->span.silent || !(wanted || in_ranges(spans, span->start)))
        return;
    struct function_tally *tally = calls_tally(&spans->calls, begin);
    tally->calls += wanted;
    tally->within_cost += wanted && span->is_within_cost;
    tally->tail_calls += !!(end->site & CALL_SITE_TAIL_CALL);
    tally->guessed_errors += span->failed && end->site & CALL_SITE_UNTYPED;
}

void spans_take_timed_pair(void *context, const struct mark *first, const struct mark *last,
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
    else if (begin->is_system_call && spans->weighs_own_time)
        calls_add_system_call(&spans->calls, begin, time_taken(spans, &begin->span, span));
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

void spans_take_unmatched(void *context, const struct mark *mark, enum unmatched_cause cause)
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

void spans_take_wait(void *context, struct span_mark *begin, const struct mark *end)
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
        spans_take_pair(spans, &begin->mark, &(struct span_mark){.mark = *end}.mark, NULL);
}

void spans_settle_rows(struct spans *spans)
{
    while (spans->open.interrupted.count)
        end_interrupted(spans, *vector_last(&spans->open.interrupted), false);
    trim_slowest(spans);
}
