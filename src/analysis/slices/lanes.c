#include "analysis/slices/lanes.h"

/* Which of a recording's ways to tell a thread's states is the best that it has. */
struct sources {
    const struct slices *slices;
    enum cell_state on_cpu;
};

static unsigned layers_of_activity(struct sources sources, enum cell_state state)
{
    if (state == CELL_CRITICAL)
        return 1u << LAYER_CRITICAL;
    if (state == sources.on_cpu)
        return 1u << LAYER_ON_CPU | (sources.slices->has_wall_clock ? 0 : 1u << LAYER_RUNNING);
    bool is_wait = state != CELL_RUNNING && state != CELL_SAMPLED;
    return is_wait && sources.on_cpu == CELL_RUNNING ? 1u << LAYER_WAITS : 0;
}

static unsigned layers_of(struct sources sources, const struct cell_key *key)
{
    const struct slices *slices = sources.slices;
    if (key->kind == CELL_SPANS || key->kind == CELL_OPEN_SPANS)
        return 1u << LAYER_SPANS;
    if (key->kind == CELL_ACTIVITY)
        return layers_of_activity(sources, key->state);
    if (key->kind != CELL_SAMPLES)
        return 0;
    if (key->state != CELL_RUNNING)
        return 1u << LAYER_WAITS;
    return slices->of_samples.profile.events.items[key->detail].is_wall_clock ? 1u << LAYER_RUNNING
                                                                              : 0;
}

static struct thread_lane *lane_of(struct lanes *lanes, struct slices *slices, struct thread_id id)
{
    struct profile *profile = &slices->of_samples.profile;
    const struct thread *thread = catalog_thread(profile->catalog, id);
    struct thread_lane *lane = table_get(&lanes->all, &(uint64_t){(uint32_t)thread->tid});
    if (lane->thread)
        return lane;
    profile_note_thread(profile, slices->recording, id);
    lane->thread = thread;
    lane->name = catalog_name(profile->catalog, profile_last_name(profile, thread, thread->tid));
    lane->command =
        thread->pid == thread->tid ? recording_command_line(slices->recording, thread) : NULL;
    lane->start = lineage_start(&slices->lineage, thread->tid);
    return lane;
}

static int compare_starts(const void *left, const void *right)
{
    const struct thread_lane *a = *(struct thread_lane *const *)left;
    const struct thread_lane *b = *(struct thread_lane *const *)right;
    return COMPARE(a->start, b->start) ?: COMPARE(a->key, b->key);
}

static void make_tree(struct lanes *lanes, const struct lineage *lineage)
{
    AUTO_TABLE u64_table tids = {0};
    AUTO_VECTOR lane_list sorted = {0};
    vector_for_each (lane, &lanes->all) {
        u64_table_get(&tids, lane->key);
        vector_push(&sorted, lane);
    }
    vector_sort(&sorted, compare_starts);
    vector_for_each (each, &sorted) {
        struct thread_lane *lane = *each;
        uint64_t parent = (uint32_t)lineage_parent(lineage, lane->thread, &tids);
        lane->parent = parent ? table_find(&lanes->all, &parent) : NULL;
        vector_push(lane->parent ? &lane->parent->children : &lanes->roots, lane);
    }
}

void lanes_init(struct lanes *lanes, struct slices *slices)
{
    bool has_switches = slices->states.reader.has_switches && !slices->states_have_gaps;
    struct sources sources = {slices, has_switches ? CELL_RUNNING : CELL_SAMPLED};
    *lanes = (struct lanes){0};
    for (size_t i = 0; i < grid_size(&slices->grid); i++) {
        const struct grid_cell *cell = grid_cell_at(&slices->grid, i);
        unsigned layers = layers_of(sources, &cell->key);
        for (unsigned layer = 0; layer < LAYER_COUNT; layer++) {
            if (layers >> layer & 1)
                vector_push(
                    &lane_of(lanes, slices, (struct thread_id){cell->key.thread})->layers[layer],
                    cell);
        }
        lanes->has_states |= layers & (1u << LAYER_WAITS | 1u << LAYER_RUNNING);
        lanes->has_spans |= layers & 1u << LAYER_SPANS;
    }
    make_tree(lanes, &slices->lineage);
}

void lanes_deinit(struct lanes *lanes)
{
    vector_for_each (lane, &lanes->all) {
        vector_deinit(&lane->children);
        for (size_t i = 0; i < LAYER_COUNT; i++)
            vector_deinit(&lane->layers[i]);
    }
    table_deinit(&lanes->all);
    vector_deinit(&lanes->roots);
}

struct thread_lane *lanes_find_waker(const struct lanes *lanes, const struct catalog *catalog,
                                     const struct grid_cell *wait)
{
    if (wait->key.woken_by != WOKEN_BY_THREAD)
        return NULL;
    int32_t tid = catalog_thread(catalog, (struct thread_id){wait->key.waker})->tid;
    return table_find(&lanes->all, &(uint64_t){(uint32_t)tid});
}
