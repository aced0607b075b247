#include "session/off_cpu.h"

#include "perfdata/encode.h"

/* Where a thread stopped, from the sample of its latest switch. The file needs addresses, which the
 * model's stacks no longer have. */
struct resting_place {
    uint64_t key; /* the tid */
    uint16_t misc;
    uint64_t ip;
    VECTOR(uint8_t) chain;
};

/* A sample is dated at the end of its wait, which keeps the file in time order. */
static void add_sample(const struct off_cpu *off_cpu, const struct stretch *stretch,
                       const struct thread *thread, const struct resting_place *place)
{
    bool has_cpu = stretch->stack && stretch->stack->cpu != NO_CPU;
    struct made_up_sample sample = {
        .misc = (uint16_t)((place->misc ?: PERF_RECORD_MISC_USER) |
                           (stretch->state == ACTIVITY_BLOCKED ? STATE_OFF_CPU : STATE_RUNNABLE)
                               << MISC_STATE_SHIFT),
        .id = off_cpu->id,
        .ip = place->ip,
        .pid = thread->pid,
        .tid = thread->tid,
        .time = stretch->time.until,
        .cpu = has_cpu ? stretch->stack->cpu : 0,
        .period = stretch->time.until - stretch->time.from,
        .chain = {place->chain.items, place->chain.count / 8},
    };
    encode_sample(off_cpu->samples, &off_cpu->attr, &sample);
}

static void take_stretch(void *context, const struct stretch *stretch)
{
    struct off_cpu *off_cpu = context;
    if (stretch->state == ACTIVITY_RUNNING)
        return;
    const struct thread *thread =
        catalog_thread(off_cpu->scheduler.recording->catalog, stretch->thread);
    struct resting_place *place = table_find(&off_cpu->places, &(uint64_t){(uint32_t)thread->tid});
    add_sample(off_cpu, stretch, thread, place ?: &(struct resting_place){0});
    off_cpu->sleeps += stretch->state == ACTIVITY_BLOCKED;
    if (stretch->state == ACTIVITY_RUNNABLE)
        off_cpu->runnable_time += stretch->time.until - stretch->time.from;
    else
        off_cpu->unseen_wakeups += stretch->next == ACTIVITY_RUNNING;
}

void off_cpu_init(struct off_cpu *off_cpu, const struct recording *recording,
                  const struct event_table *events, const struct event_desc *owner,
                  uint64_t attached, struct output *samples)
{
    *off_cpu = (struct off_cpu){.attr = owner->attr,
                                .id = owner->ids.items[0],
                                .samples = samples,
                                .reader.wants_every_sample = true,
                                .scheduler = {.on_stretch = take_stretch,
                                              .context = off_cpu,
                                              .recording = recording,
                                              .attached = attached}};
    change_reader_bind(&off_cpu->reader, events);
}

void off_cpu_take_sample(struct off_cpu *off_cpu, struct worker *worker,
                         const struct sample *sample)
{
    struct state_change change;
    if (!change_from_sample(&off_cpu->reader, worker, sample, &change))
        return;
    scheduler_apply(&off_cpu->scheduler, &change);
    if (change.kind != CHANGE_LEAVING || sample->tid <= 0)
        return;
    struct resting_place *place = table_get(&off_cpu->places, &(uint64_t){(uint32_t)sample->tid});
    place->misc = sample->record.misc;
    place->ip = sample->ip;
    place->chain.count = sample->chain.count * 8;
    vector_reserve(&place->chain, place->chain.count);
    if (place->chain.count)
        memcpy(place->chain.items, sample->chain.data, place->chain.count);
}

void off_cpu_take_side_record(struct off_cpu *off_cpu, struct worker *worker,
                              const struct side_record *side)
{
    struct state_change change;
    if (!change_from_side_record(worker, side, &change))
        return;
    scheduler_apply(&off_cpu->scheduler, &change);
    uint64_t key = (uint32_t)change.tid;
    struct resting_place *place = table_find(&off_cpu->places, &key);
    if (place && change.kind == CHANGE_IN)
        place->misc = place->ip = place->chain.count = 0;
    if (place && change.kind == CHANGE_EXIT) {
        vector_deinit(&place->chain);
        table_remove(&off_cpu->places, &key);
    }
}

void off_cpu_finish(struct off_cpu *off_cpu, uint64_t time)
{
    scheduler_finish(&off_cpu->scheduler, time);
}

void off_cpu_deinit(struct off_cpu *off_cpu)
{
    vector_for_each (place, &off_cpu->places)
        vector_deinit(&place->chain);
    table_deinit(&off_cpu->places);
    change_reader_deinit(&off_cpu->reader);
    scheduler_deinit(&off_cpu->scheduler);
}
