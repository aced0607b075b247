#include "analysis/profile/profile.h"
#include "base/parse.h"
#include "event/lacks.h"

#define USUAL_TIME_QUANTUM (100 * NS_PER_MS)

void profile_init(struct profile *profile, struct catalog *catalog)
{
    *profile = (struct profile){.catalog = catalog, .time_quantum = USUAL_TIME_QUANTUM};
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

void profile_rows_add(profile_rows *rows, struct profile_key key, const struct profile_row *row)
{
    struct profile_row *sum = table_get(rows, &key);
    sum->count += row->count;
    sum->weight += row->weight;
    if (row->durations && !sum->durations)
        sum->durations = NEW(struct statistics);
    if (row->durations)
        statistics_merge(sum->durations, row->durations);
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
    parallelism_deinit(&profile->parallelism);
}

void profile_note_losses(struct profile *profile, const struct recording *recording)
{
    profile->lost += recording_lost(recording);
    profile->lacks |= events_lack(&recording->info.events);
}

bool profile_knows_losses(const struct profile *profile)
{
    return losses_are_known(profile->lacks, profile->lost);
}

const char *profile_event_unit(const struct profile_event *event, const char *otherwise)
{
    if (event->weighs_time)
        return "nanoseconds";
    if (event->lacks & LACKS_PERIODS)
        return UNIT_OF_SAMPLES;
    /* inuse_space and alloc_space are pprof's names. */
    bool is_size = event->weight ? strstr(event->weight, "size") || strstr(event->weight, "byte")
                                 : event->lacks && ends_with(event->name, "_space");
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
            machine_task(recording->machine, thread->pid, tids[i], LATEST_MOMENT).comm;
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

size_t profile_field_index(const struct profile *profile, const char *name)
{
    size_t index = 0;
    while (index < profile->fields.count && strcmp(profile->fields.items[index], name) != 0)
        index++;
    return index;
}

uint64_t profile_field_number(const struct profile *profile, const struct profile_key *key,
                              size_t field)
{
    return strtoull(catalog_name(profile->catalog, profile_field(profile, key, field)), NULL, 10);
}
