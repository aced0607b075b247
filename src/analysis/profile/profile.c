#include "analysis/profile/profile.h"

#include "analysis/profile/field_set.h"
#include "base/parse.h"

struct collector {
    profile_rows rows; /* with the recording's event indexes */
    struct field_reader fields;
};

void profile_init(struct profile *profile, struct catalog *catalog)
{
    *profile = (struct profile){.catalog = catalog};
}

void profile_reset(struct profile *profile)
{
    vector_for_each (row, &profile->rows) {
        if (row->durations)
            statistics_deinit(row->durations);
        free(row->durations);
    }
    table_clear(&profile->rows);
}

void profile_deinit(struct profile *profile)
{
    profile_reset(profile);
    table_deinit(&profile->rows);
    string_list_deinit(&profile->fields);
    vector_deinit(&profile->events);
    table_deinit(&profile->event_indexes);
    interner_deinit(&profile->field_sets);
    table_deinit(&profile->thread_names);
}

const char *profile_event_unit(const struct profile_event *event, const char *otherwise)
{
    if (event->weighs_time)
        return "nanoseconds";
    bool is_size =
        event->weight && (strstr(event->weight, "size") || strstr(event->weight, "byte"));
    return is_size ? "bytes" : otherwise;
}

/* The count of a name's events has the place after all its repeats. */
static struct u64_entry *event_entry(struct profile *profile, const char *name, uint32_t repeat)
{
    uint64_t id = catalog_add_name(profile->catalog, name).index;
    return u64_table_get(&profile->event_indexes, id << 32 | repeat);
}

uint32_t profile_add_event(struct profile *profile, struct profile_event event, size_t repeat)
{
    while (profile->events_indexed < profile->events.count) {
        const char *name = profile->events.items[profile->events_indexed++].name;
        uint32_t earlier = (uint32_t)event_entry(profile, name, UINT32_MAX)->value++;
        event_entry(profile, name, earlier)->value = profile->events_indexed;
    }
    uint32_t known = (uint32_t)event_entry(profile, event.name, (uint32_t)repeat)->value;
    if (known) {
        profile->events.items[known - 1].has_stacks |= event.has_stacks;
        return known - 1;
    }
    event.name = catalog_name(profile->catalog, catalog_add_name(profile->catalog, event.name));
    vector_push(&profile->events, event);
    return (uint32_t)profile->events.count - 1;
}

static uint64_t name_key(const struct thread *thread, int32_t tid)
{
    return (uint64_t)thread->file.index << 32 | (uint32_t)tid;
}

void profile_name_task(struct profile *profile, struct thread_id thread, int32_t tid,
                       struct name_id name)
{
    uint64_t key = name_key(catalog_thread(profile->catalog, thread), tid);
    u64_table_get(&profile->thread_names, key)->value = name.index;
}

void profile_note_thread(struct profile *profile, const struct recording *recording,
                         struct thread_id id)
{
    const struct thread *thread = catalog_thread(profile->catalog, id);
    const int32_t tids[] = {thread->tid, thread->pid};
    for (size_t i = 0; i < ARRAY_SIZE(tids); i++) {
        const char *comm =
            machine_task(recording->machine, thread->pid, tids[i], UINT64_MAX - 1).comm;
        if (comm)
            profile_name_task(profile, id, tids[i], catalog_add_name(profile->catalog, comm));
    }
}

struct name_id profile_last_name(const struct profile *profile, const struct thread *thread,
                                 int32_t tid)
{
    const struct u64_entry *entry = u64_table_find(&profile->thread_names, name_key(thread, tid));
    if (entry)
        return (struct name_id){(uint32_t)entry->value};
    AUTO_FREE char *nameless = xasprintf(":%d", tid);
    return catalog_add_name(profile->catalog, nameless);
}

static void collect(struct worker *worker, const struct sample *sample)
{
    struct profile *profile = worker->context;
    struct collector *collector = worker->state;
    if (worker->filter &&
        !(profile->only_accepted ? worker_accepts(worker, sample)
                                 : worker_in_range(worker, sample->time, sample->cpu)))
        return;
    bool is_flat = profile->without_chains && !filter_needs_chains(worker->filter);
    struct profile_key key = {
        .event = sample->event->index,
        .thread = worker_task(worker, sample)->thread,
        .cpu = profile->by_cpu ? sample->cpu : NO_CPU,
        .stack = is_flat                ? worker_own_stack(worker, sample)
                 : profile->with_wakers ? worker_stack_with_waker(worker, sample)
                                        : worker_stack(worker, sample),
    };
    if (profile->fields.count)
        key.fields = field_reader_read(&collector->fields, worker, sample, profile);
    struct profile_row *row = table_get(&collector->rows, &key);
    row->count += sample_count(sample);
    row->weight += sample->period;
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
        described.weighs_time &= !weight;
        if (joins && event->whole_name)
            described.name = event->whole_name;
        uint64_t repeat =
            u64_table_get(&repeats, hash_bytes(described.name, strlen(described.name)))->value++;
        indexes[i] = profile_add_event(profile, described, repeat);
        if (joins)
            indexes[i] = indexes[event->whole->index];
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
    vector_for_each (row, &collector->rows) {
        row->key.event = events[row->key.event];
        struct profile_row *sum = table_get(&profile->rows, &row->key);
        sum->count += row->count;
        sum->weight += row->weight;
        if (!noted[row->key.thread.index])
            profile_note_thread(profile, worker->recording, row->key.thread);
        noted[row->key.thread.index] = true;
    }
    table_clear(&collector->rows);
}

static void release(struct worker *worker)
{
    struct collector *collector = worker->state;
    table_deinit(&collector->rows);
    field_reader_deinit(&collector->fields);
}

static void count_losses(void *context, const struct recording *recording,
                         UNUSED const interval_list *ranges)
{
    struct profile *profile = context;
    profile->lost += recording_lost(recording);
}

struct consumer profile_consumer(struct profile *profile, const struct filter *filter)
{
    return (struct consumer){.context = profile,
                             .state_size = sizeof(struct collector),
                             .filter = filter,
                             .sample = collect,
                             .takes_parts = true,
                             .window_done = merge,
                             .release = release,
                             .finish = count_losses};
}
