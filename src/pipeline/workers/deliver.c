#include "pipeline/workers/deliver.h"

#include "pipeline/workers/streak.h"
#include "pipeline/workers/weigher.h"

/* Eight times the kernel's most CPUs. */
#define LARGEST_CPU 65535u
#define TIME_TOLERANCE (10 * NS_PER_SECOND)
/* perf's --off-cpu dates its totals from here on, so that they come last. */
#define OFF_CPU_TIMES (UINT64_MAX << 32)

struct delivery {
    struct crew *crew;
    /* These are of the only consumer that takes samples, which saves a loop; else NULL. */
    void (*sample)(struct worker *worker, const struct sample *sample);
    void (*streak)(struct worker *worker, struct streak *streak);
    struct worker *worker;
    bool ordered, wants_side_records;
    bool adjusts; /* some consumer's samples are clipped or weighed */
    const struct event_table *events;
    struct interval possible_times;
    bool is_from_perf; /* so its periods are the kernel's own */
};

/* perf notes the times of the first and the last sample, which shows up a damaged one. */
static struct interval possible_times(const struct recording_info *info)
{
    if (!info->last_time || info->first_time > info->last_time || info->last_time >> 63)
        return (struct interval){0, UINT64_C(1) << 63};
    return (struct interval){info->first_time - MIN(info->first_time, TIME_TOLERANCE),
                             info->last_time + TIME_TOLERANCE};
}

/* A timer's sample stands for a second at most, or for the time by which it was late. */
static bool outlasts_recording(const struct delivery *delivery, const struct sample *sample)
{
    return delivery->is_from_perf && event_is_timer(sample->event) && sample->event->attr.freq &&
           sample->period > delivery->possible_times.until - delivery->possible_times.from;
}

static ALWAYS_INLINE bool is_possible(const struct delivery *delivery, const struct sample *sample)
{
    if (UNLIKELY(sample->period > TIME_TOLERANCE) && outlasts_recording(delivery, sample))
        return false;
    if (UNLIKELY(sample->layout->is_counted && sample->weight >= LARGEST_PERIOD))
        return false;
    /* Each of these may be -1, for none. */
    return pid_is_possible(sample->pid) && pid_is_possible(sample->tid) &&
           sample->cpu + 1 <= LARGEST_CPU + 1 && sample->period < LARGEST_PERIOD &&
           (interval_holds(delivery->possible_times, sample->time) || !sample->time ||
            sample->time >= OFF_CPU_TIMES);
}

struct clipping {
    const struct consumer *consumer;
    struct worker *worker;
    const struct sample *sample;
};

/* The end of a range lies just outside it. */
static void hand_on_part(void *context, struct interval time)
{
    const struct clipping *clipping = context;
    struct sample part = *clipping->sample;
    part.period = time.until - time.from;
    part.time = time.until;
    vector_for_each (range, clipping->worker->time_ranges)
        part.time -= range->until == time.until;
    clipping->consumer->sample(clipping->worker, &part);
}

/* A recording may date a sleep like the wait for a CPU that follows it, and then has that next. */
static struct interval time_covered(const struct crew *crew, const struct sample *sample)
{
    const uint8_t *after = sample->record.data + sample->record.size;
    uint64_t until = sample->time;
    struct sample next;
    if (sample_state(sample) == STATE_OFF_CPU && crew->lane_end - after >= RECORD_HEADER_SIZE) {
        struct record record = record_at(after, sample->layout->swap);
        if (record.type == PERF_RECORD_SAMPLE && record.size <= crew->lane_end - after &&
            sample_decode(&next, sample->layout, record) && next.tid == sample->tid &&
            next.time == sample->time && sample_state(&next) == STATE_RUNNABLE)
            until -= sample_length(&next);
    }
    return (struct interval){until - MIN(until, sample->period), until};
}

static void hand_on_parts(const struct crew *crew, size_t index, const struct sample *sample)
{
    const struct consumer *consumer = &crew->consumers[index];
    struct worker *worker = &crew->workers[index];
    if (worker->weigher) {
        struct sample weighed = *sample;
        if (worker_keeps(worker, sample) && weigher_apply(worker->weigher, &weighed))
            consumer->sample(worker, &weighed);
    } else if (sample_length(sample)) {
        recording_clip(worker->recording, worker->time_ranges, sample->tid,
                       time_covered(crew, sample), hand_on_part,
                       &(struct clipping){consumer, worker, sample});
    } else if (worker_keeps(worker, sample)) {
        consumer->sample(worker, sample);
    }
}

static void hand_to_each(const struct delivery *delivery, const struct sample *sample)
{
    const struct crew *crew = delivery->crew;
    for (size_t i = 0; i < crew->count; i++) {
        if (delivery->adjusts && crew->consumers[i].takes_parts)
            hand_on_parts(crew, i, sample);
        else if (crew->consumers[i].sample)
            crew->consumers[i].sample(&crew->workers[i], sample);
    }
}

static ALWAYS_INLINE void hand_on(const struct delivery *delivery, const struct sample *sample)
{
    if (LIKELY(delivery->sample))
        delivery->sample(delivery->worker, sample);
    else
        hand_to_each(delivery, sample);
}

/* One record gives a sample for each counter that grew. The scanner has worked out by how much. */
static void deliver_counters(const struct delivery *delivery, const struct sample *sample)
{
    struct counter_layout layout = sample_counter_layout(sample);
    if (!layout.id_distance || delivery->crew->workers->recording->relay.take) {
        hand_on(delivery, sample);
        return;
    }
    bool swap = delivery->events->swap;
    for (size_t i = 0, at = layout.first; i < layout.count; i++, at += layout.stride) {
        struct sample member = *sample;
        member.period = words_at(sample->counters, at, swap);
        member.event = event_table_find(delivery->events,
                                        words_at(sample->counters, at + layout.id_distance, swap));
        if (member.event != sample->event)
            member.raw = (struct bytes){0};
        if (!member.event || member.period >= LARGEST_PERIOD)
            delivery->crew->rejected++;
        else if (member.period)
            hand_on(delivery, &member);
    }
}

static void deliver_side_record(const struct delivery *delivery, struct record record,
                                uint64_t moment)
{
    struct side_record side;
    if (!record_is_from_kernel(record.type) || !side_record_decode(&side, delivery->events, record))
        return;
    side.moment = moment;
    const struct crew *crew = delivery->crew;
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->consumers[i].side_record)
            crew->consumers[i].side_record(&crew->workers[i], &side);
    }
}

/* In what follows `uniform` is the plan that all events share, by which fields can be read before
 * the event is known, or NULL. Each function is compiled once for each of deliver_batch's cases. */

/* Finds the moment of the lane's next record; UINT64_MAX at its end. */
static ALWAYS_INLINE void look_ahead(const struct delivery *delivery, struct lane *lane,
                                     const struct field_plan *uniform)
{
    const struct event_table *events = delivery->events;
    ptrdiff_t left = lane->end - lane->at;
    lane->moment = UINT64_MAX;
    if (UNLIKELY(left < RECORD_HEADER_SIZE))
        return;
    /* The scanner checked the framing, but the file may have changed since. */
    struct record record = record_at(lane->at, !uniform && events->swap);
    if (UNLIKELY(record.size < RECORD_HEADER_SIZE || record.size > left))
        return;
    if (uniform && LIKELY(record.type == PERF_RECORD_SAMPLE && record.size >= uniform->size))
        lane->moment = load_u64(record.data + uniform->time, false);
    if (UNLIKELY(lane->moment == UINT64_MAX))
        lane->moment =
            events->timed ? record_time(events, record) : lane->position - (uint64_t)left;
}

static ALWAYS_INLINE void offer_streak(const struct delivery *delivery, const struct sample *first,
                                       struct lane *lane, uint64_t until,
                                       const struct field_plan *uniform)
{
    struct streak streak = {.first = first,
                            .events = delivery->events,
                            .plan = *uniform,
                            .at = lane->at,
                            .end = lane->end,
                            .times = {first->time, until}};
    interval_narrow(&streak.times, delivery->possible_times);
    delivery->streak(delivery->worker, &streak);
    lane->at = streak.at;
    look_ahead(delivery, lane, uniform);
}

/* False if it is rejected. */
static ALWAYS_INLINE bool deliver_sample(const struct delivery *delivery, struct record record,
                                         struct sample *sample, const struct field_plan *uniform)
{
    const struct event_table *events = delivery->events;
    uint64_t id = uniform && uniform->id && record.size >= uniform->size
                      ? load_u64(record.data + uniform->id, false)
                      : 0;
    const struct event_desc *event = id ? event_table_find(events, id) : NULL;
    if (!event)
        event = event_table_identify(events, record);
    if (UNLIKELY(!event ||
                 !sample_decode_by(sample, event, record, uniform ? *uniform : event->sample,
                                   !uniform && events->swap) ||
                 (event->is_bpf_off_cpu && !sample_unwrap_off_cpu(sample)) ||
                 !is_possible(delivery, sample)))
        return false;
    if (UNLIKELY(event->attr.sample_type & PERF_SAMPLE_READ))
        deliver_counters(delivery, sample);
    else
        hand_on(delivery, sample);
    return true;
}

/* Delivers the lane's records before `until`. */
static ALWAYS_INLINE void drain(const struct delivery *delivery, struct lane *shared,
                                uint64_t until, const struct field_plan *uniform)
{
    struct lane lane = *shared;
    delivery->crew->lane_end = lane.end;
    while (lane.moment < until) {
        struct record record = record_at(lane.at, !uniform && delivery->events->swap);
        struct sample sample;
        sample.moment = lane.moment;
        /* Looking ahead first lets the CPU settle where to go next while the consumer works. */
        lane.at += record.size;
        view_fetch_ahead(lane.at, record.size);
        look_ahead(delivery, &lane, uniform);
        if (UNLIKELY(record.type != PERF_RECORD_SAMPLE)) {
            if (delivery->wants_side_records)
                deliver_side_record(delivery, record, sample.moment);
        } else if (UNLIKELY(!deliver_sample(delivery, record, &sample, uniform))) {
            delivery->crew->rejected++;
        } else if (uniform && delivery->streak && sample.event->forms_streaks &&
                   lane.moment < until) {
            offer_streak(delivery, &sample, &lane, until, uniform);
        }
    }
    shared->at = lane.at;
    shared->moment = lane.moment;
}

/* Lanes lie in the order of the recording, which settles ties. */
static ALWAYS_INLINE bool comes_before(const struct lane *a, const struct lane *b)
{
    return a->moment < b->moment || (a->moment == b->moment && a < b);
}

static ALWAYS_INLINE void sift_down(struct lane **heap, size_t count, size_t at)
{
    struct lane *lane = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_before(heap[child + 1], heap[child]);
        if (!comes_before(heap[child], lane))
            break;
        heap[at] = heap[child];
    }
    heap[at] = lane;
}

static ALWAYS_INLINE void merge(const struct delivery *delivery, struct batch *batch,
                                const struct field_plan *uniform)
{
    size_t count = batch->lanes.count;
    AUTO_FREE struct lane **heap = xcalloc(count, sizeof(struct lane *));
    for (size_t i = count; i--;) {
        heap[i] = &batch->lanes.items[i];
        sift_down(heap, count, i);
    }
    while (heap[0]->moment < batch->until) {
        /* The first lane runs until another is due. */
        uint64_t until = batch->until;
        for (size_t i = 1; !heap[0]->alone && i < MIN(count, 3); i++) {
            if (heap[i]->moment < until)
                until = heap[i]->moment + (heap[0] < heap[i]);
        }
        drain(delivery, heap[0], until, uniform);
        sift_down(heap, count, 0);
    }
}

static ALWAYS_INLINE void deliver_lanes(const struct delivery *delivery, struct batch *batch,
                                        const struct field_plan *uniform)
{
    for (size_t i = 0; i < batch->lanes.count; i++) {
        struct lane *lane = &batch->lanes.items[i];
        for (look_ahead(delivery, lane, uniform); lane->moment < batch->runs.items[i].first;
             look_ahead(delivery, lane, uniform))
            lane->at += record_at(lane->at, delivery->events->swap).size;
        if (!delivery->ordered)
            drain(delivery, lane, batch->until, uniform);
    }
    if (delivery->ordered)
        merge(delivery, batch, uniform);
}

/* Tracepoints come by the million, in one of these two layouts. */
static const struct field_plan tracepoints_with_id = {
    .ip = 8, .tid = 16, .time = 24, .id = 32, .cpu = 40, .period = 48, .size = 56};
static const struct field_plan tracepoints_with_identifier = {
    .id = 8, .ip = 16, .tid = 24, .time = 32, .cpu = 40, .period = 48, .size = 56};

static struct delivery plan_delivery(struct crew *crew, bool ordered)
{
    const struct recording_info *info = &crew->workers->recording->info;
    struct delivery delivery = {.crew = crew,
                                .ordered = ordered,
                                .events = &info->events,
                                .possible_times = possible_times(info),
                                .is_from_perf = recording_info_is_perfs(info)};
    for (size_t i = 0; i < crew->count; i++) {
        delivery.wants_side_records |= crew->consumers[i].side_record != NULL;
        if (crew->consumers[i].sample) {
            delivery.sample = delivery.worker ? NULL : crew->consumers[i].sample;
            delivery.streak = crew->consumers[i].streak;
            delivery.worker = &crew->workers[i];
        }
        const struct worker *worker = &crew->workers[i];
        delivery.adjusts |=
            crew->consumers[i].takes_parts &&
            (worker->time_ranges->count || worker->recording->is_narrowed || worker->weigher);
    }
    if (delivery.adjusts)
        delivery.sample = NULL;
    if (!delivery.sample)
        delivery.streak = NULL;
    return delivery;
}

static bool threads_are_independent(const struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        if (crew->consumers[i].ordered && !crew->consumers[i].threads_are_independent)
            return false;
    }
    return true;
}

void deliver_batch(struct batch *batch, struct crew *crew, bool ordered)
{
    const struct recording_info *info = &crew->workers->recording->info;
    const struct delivery delivery = plan_delivery(crew, ordered);
    if (ordered && threads_are_independent(crew))
        batch_find_lone_lanes(batch);
    const struct field_plan plan = info->events.list.items[0]->sample;
    if (!info->events.uniform)
        deliver_lanes(&delivery, batch, NULL);
    else if (!memcmp(&plan, &tracepoints_with_id, sizeof plan))
        deliver_lanes(&delivery, batch, &tracepoints_with_id);
    else if (!memcmp(&plan, &tracepoints_with_identifier, sizeof plan))
        deliver_lanes(&delivery, batch, &tracepoints_with_identifier);
    else
        deliver_lanes(&delivery, batch, &plan);
}
