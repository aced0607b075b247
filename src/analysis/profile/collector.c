/* The consumer that adds samples to a profile. */
#include "analysis/profile/event_choice.h"
#include "analysis/profile/field_set.h"
#include "base/choice.h"
#include "base/parse.h"
#include "event/branch.h"
#include "event/lacks.h"
#include "pipeline/workers/resolver.h"

#define MOST_SLICES_OF_WAIT 65536
#define FEWEST_ROWS_TO_HOLD 2048

/* A sample or a switch, which waits for its turn in time order. */
struct step {
    struct presence_change change; /* PRESENCE_UNKNOWN for a sample */
    struct profile_key key;
    uint64_t count, weight;
};

struct collector {
    profile_rows rows; /* with the recording's event indexes */
    struct field_reader fields;
    VECTOR(enum choice) wanted; /* by event */
    VECTOR(struct step) steps;
    u64_table sets_with_parallelism; /* plus 1, by the set without it and the number */
    /* Samples of this batch that wait to be looked up together. */
    struct sample held[MOST_STACKS_AT_ONCE];
    size_t held_count;
};

static ALWAYS_INLINE bool is_kept(struct worker *worker, const struct sample *sample)
{
    const struct profile *profile = worker->context;
    return !worker->filter ||
           (profile->only_accepted ? worker_accepts(worker, sample)
                                   : worker_in_range(worker, sample->time, sample->cpu));
}

static ALWAYS_INLINE bool is_flat(const struct worker *worker)
{
    const struct profile *profile = worker->context;
    return profile->without_chains && !filter_needs_chains(worker->filter);
}

/* Without its fields. */
static ALWAYS_INLINE struct profile_key
key_with_stack(struct worker *worker, const struct sample *sample, struct stack_id stack)
{
    const struct profile *profile = worker->context;
    return (struct profile_key){
        .event = sample->event->index,
        .thread = worker_task(worker, sample)->thread,
        .cpu = profile->by_cpu ? sample->cpu : NO_CPU,
        .stack = stack,
    };
}

static ALWAYS_INLINE struct profile_key key_of(struct worker *worker, const struct sample *sample)
{
    const struct profile *profile = worker->context;
    return key_with_stack(worker, sample,
                          is_flat(worker)        ? worker_own_stack(worker, sample)
                          : profile->with_wakers ? worker_stack_with_waker(worker, sample)
                                                 : worker_stack(worker, sample));
}

static ALWAYS_INLINE void add_to_row(struct collector *collector, const struct profile_key *key,
                                     uint64_t count, uint64_t weight)
{
    struct profile_row *row = table_get(&collector->rows, key);
    row->count += count;
    row->weight += weight;
}

static struct error *add_held_samples(struct worker *worker)
{
    struct collector *collector = worker->state;
    const struct sample *samples = collector->held;
    const size_t count = collector->held_count;
    struct stack_id stacks[MOST_STACKS_AT_ONCE];
    struct profile_key keys[MOST_STACKS_AT_ONCE];
    worker_stacks(worker, samples, count, !is_flat(worker), stacks);
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_with_stack(worker, &samples[i], stacks[i]);
        table_fetch_slot(&collector->rows, &keys[i]);
    }
    for (size_t i = 0; i < count; i++)
        table_fetch_entry(&collector->rows, &keys[i]);
    for (size_t i = 0; i < count; i++)
        add_to_row(collector, &keys[i], sample_count(&samples[i]), samples[i].period);
    collector->held_count = 0;
    return NULL;
}

/* For the usual profile, which has all samples and no fields. */
static void collect_plainly(struct worker *worker, const struct sample *sample)
{
    const struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    if (!is_kept(worker, sample))
        return;
    /* Holding pays once the tables outgrow the cache. Unwinding is too slow to leave to a commit.
     */
    if (collector->rows.count < FEWEST_ROWS_TO_HOLD || profile->with_wakers ||
        sample_has(sample, PERF_SAMPLE_STACK_USER)) {
        struct profile_key key = key_of(worker, sample);
        add_to_row(collector, &key, sample_count(sample), sample->period);
        return;
    }
    collector->held[collector->held_count++] = *sample;
    if (collector->held_count == MOST_STACKS_AT_ONCE)
        add_held_samples(worker);
}

static void add_part(struct worker *worker, const struct sample *sample, struct profile_key key,
                     uint64_t count, uint64_t weight)
{
    struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    if (profile->fields.count)
        key.fields = field_reader_read(&collector->fields, worker, sample, profile);
    if (profile->by_parallelism)
        vector_push(&collector->steps, (struct step){{sample->tid}, key, count, weight});
    else
        add_to_row(collector, &key, count, weight);
}

/* Each stretch of time gets its own part of a wait. */
static void add_slices(struct worker *worker, const struct sample *sample, struct profile_key key)
{
    uint64_t quantum = ((const struct profile *)worker->context)->time_quantum;
    struct sample slice = *sample;
    uint64_t from = sample->time - sample_length(sample);
    for (size_t i = 1; from < sample->time; from = slice.time, i++) {
        slice.period = MIN(quantum - from % quantum, sample->time - from);
        if (i == MOST_SLICES_OF_WAIT) {
            slice.period = sample->time - from;
            warnings_add(worker->catalog->warnings, "limit",
                         "a wait is cut into at most %d stretches of time, and the last has the "
                         "rest; give a larger --time-quantum",
                         MOST_SLICES_OF_WAIT);
        }
        slice.time = from + slice.period;
        add_part(worker, &slice, key, i == 1 ? sample_count(sample) : 0, slice.period);
    }
}

static bool is_wanted(struct worker *worker, const struct sample *sample)
{
    const struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    vector_extend(&collector->wanted, (size_t)sample->event->index + 1);
    enum choice *wanted = &collector->wanted.items[sample->event->index];
    if (*wanted == CHOICE_DEFAULT)
        *wanted =
            !profile->only_chosen_event || event_is_chosen(sample->event, profile->chosen_event)
                ? CHOICE_YES
                : CHOICE_NO;
    return *wanted == CHOICE_YES;
}

static void collect(struct worker *worker, const struct sample *sample)
{
    const struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    if (!is_wanted(worker, sample) || !is_kept(worker, sample))
        return;
    struct profile_key key = key_of(worker, sample);
    if (profile->mode == PROFILE_OF_BRANCHES) {
        size_t *branch = &collector->fields.branch;
        for (*branch = 0; *branch < sample_branch_count(sample); ++*branch)
            add_part(worker, sample, key, 1, 1);
    } else if (profile->mode == PROFILE_OF_MEMORY) {
        if (sample_has(sample, PERF_SAMPLE_DATA_SRC))
            add_part(worker, sample, key, 1, MAX(1, MIN(sample_weight(sample), UINT32_MAX)));
    } else if (profile->by_time && sample_length(sample)) {
        add_slices(worker, sample, key);
    } else {
        add_part(worker, sample, key, sample_count(sample), sample->period);
    }
}

static void note_switch(struct worker *worker, const struct side_record *side)
{
    struct collector *collector = worker->state;
    struct presence_change change;
    if (presence_change_from(side, &change))
        vector_push(&collector->steps, (struct step){change});
}

static struct error *take_steps(struct worker *worker)
{
    struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    size_t field = profile_field_index(profile, FIELD_PARALLELISM);
    vector_for_each (step, &collector->steps) {
        if (step->change.presence) {
            parallelism_apply(&profile->parallelism, step->change);
            continue;
        }
        uint32_t running = parallelism_at_sample(&profile->parallelism, step->change.tid,
                                                 worker->recording->info.cpus_available);
        struct u64_entry *set = u64_table_get(&collector->sets_with_parallelism,
                                              (uint64_t)step->key.fields << 32 | running);
        if (!set->value)
            set->value = 1 + (uint64_t)field_set_replace(profile, step->key.fields, field, running);
        step->key.fields = (uint32_t)(set->value - 1);
        add_to_row(collector, &step->key, step->count, step->weight);
    }
    collector->steps.count = 0;
    return NULL;
}

static struct profile_event describe(const struct event_table *events,
                                     const struct event_desc *event)
{
    const struct event_desc *leader = events->list.items[event->leader];
    const struct event_desc *layout = leader->attr.sample_type & PERF_SAMPLE_READ ? leader : event;
    return (struct profile_event){
        .name = event->name,
        .has_stacks = event_has_stacks(layout),
        .is_tracepoint = event->attr.type == PERF_TYPE_TRACEPOINT,
        .lacks_threads = event_lacks_threads(event),
        .lacks = event->lacks,
        .is_dummy = event_is_dummy(event),
        .is_wall_clock = event_is_wall_clock(event),
        .weighs_time = event_counts_time(event),
        .uses_frame_pointers = event_uses_frame_pointers(layout),
        .was_unwound_live = layout->flagged,
    };
}

static bool chooses_core_type(const struct event_table *events, const char *typed)
{
    vector_for_each (event, &events->list) {
        if (typed && (*event)->on_one_core_type && strchr(typed, '/') &&
            after_prefix((*event)->name, typed))
            return true;
    }
    return false;
}

/* Bare counts and periods do not add up, so whichever comes second gets a name of its own. */
static uint32_t add_event(struct profile *profile, struct profile_event event, u64_table *repeats)
{
    uint64_t key = hash_bytes(event.name, strlen(event.name)) + (event.lacks & LACKS_PERIODS);
    uint64_t repeat = u64_table_get(repeats, key)->value++;
    uint32_t index = profile_add_event(profile, event, repeat);
    if (!((profile->events.items[index].lacks ^ event.lacks) & LACKS_PERIODS))
        return index;
    AUTO_FREE char *name =
        xasprintf("%s/%s/", event.name, event.lacks & LACKS_PERIODS ? "counts" : "periods");
    event.name = name;
    return profile_add_event(profile, event, repeat);
}

/* The profile's index for each of the recording's events. The caller frees it. The later core types
 * of an event keep their places in the profile, but their rows go to the first. */
static uint32_t *map_events(struct profile *profile, const struct event_table *events,
                            const char *weight)
{
    bool joins = !chooses_core_type(events, profile->chosen_event);
    uint32_t *indexes = xcalloc(events->list.count, sizeof *indexes);
    AUTO_TABLE u64_table repeats = {0};
    for (size_t i = 0; i < events->list.count; i++) {
        const struct event_desc *event = events->list.items[i];
        struct profile_event described = describe(events, event);
        described.weight = weight;
        described.weighs_time &= !weight && !profile->mode;
        described.mode = profile->mode;
        if (joins && event->whole_name)
            described.name = event->whole_name;
        described.is_dummy |= joins && event->whole != event;
        indexes[i] = add_event(profile, described, &repeats);
        if (joins)
            indexes[i] = indexes[event->whole->index];
        if (event->leader < i && indexes[event->leader] != indexes[i]) {
            profile->events.items[indexes[i]].group = indexes[event->leader] + 1;
            profile->events.items[indexes[event->leader]].group = indexes[event->leader] + 1;
        }
    }
    return indexes;
}

static void merge(struct worker *worker)
{
    struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    AUTO_FREE uint32_t *events = map_events(profile, &worker->recording->info.events,
                                            worker->filter ? worker->filter->weight : NULL);
    AUTO_FREE bool *noted = xcalloc(profile->catalog->threads.count, sizeof *noted);
    bool is_same = true;
    vector_for_each (row, &collector->rows) {
        is_same &= row->key.event == events[row->key.event];
        row->key.event = events[row->key.event];
        if (!noted[row->key.thread.index])
            profile_note_thread(profile, worker->recording, row->key.thread);
        noted[row->key.thread.index] = true;
    }
    /* The first worker's rows need no copy. */
    if (is_same && !profile->rows.count) {
        profile_rows empty = profile->rows;
        profile->rows = collector->rows;
        collector->rows = empty;
    }
    vector_for_each (row, &collector->rows) {
        if (collector->rows.items + collector->rows.count - row > 16) {
            table_fetch_slot(&profile->rows, &row[16].key);
            table_fetch_entry(&profile->rows, &row[8].key);
        }
        struct profile_row *sum = table_get(&profile->rows, &row->key);
        sum->count += row->count;
        sum->weight += row->weight;
    }
    table_clear(&collector->rows);
}

static void release(struct worker *worker)
{
    struct collector *collector = worker->state;
    table_deinit(&collector->rows);
    field_reader_deinit(&collector->fields);
    vector_deinit(&collector->wanted);
    vector_deinit(&collector->steps);
    table_deinit(&collector->sets_with_parallelism);
}

static void finish(void *context, const struct recording *recording,
                   UNUSED const interval_list *ranges)
{
    struct profile *profile = context;
    profile_note_losses(profile, recording);
    parallelism_deinit(&profile->parallelism);
}

struct consumer profile_consumer(struct profile *profile, const struct filter *filter)
{
    bool is_plain = !profile->fields.count && !profile->mode && !profile->only_chosen_event;
    return (struct consumer){.ordered = profile->by_parallelism,
                             .context = profile,
                             .state_size = sizeof(struct collector),
                             .filter = filter,
                             .sample = is_plain ? collect_plainly : collect,
                             .side_record = profile->by_parallelism ? note_switch : NULL,
                             .commit = profile->by_parallelism ? take_steps
                                       : is_plain              ? add_held_samples
                                                               : NULL,
                             .takes_parts = true,
                             .window_done = merge,
                             .release = release,
                             .finish = finish};
}
