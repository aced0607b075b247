#include "analysis/profile/retained.h"

#include "pipeline/stacks/catalog_copy.h"

#define FADE_PARTS 8
#define OTHERS "[others]"

enum detail {
    DETAIL_WHOLE,
    DETAIL_LEAF, /* the name and the sample's own function */
    DETAIL_NONE,
};

struct copier {
    struct catalog_copier catalog;
    struct profile *into;
    const struct profile *from;
    u64_table threads;
};

static void copier_deinit(struct copier *copier)
{
    catalog_copier_deinit(&copier->catalog);
    table_deinit(&copier->threads);
}

static struct thread_id copy_thread(struct copier *copier, struct thread_id id)
{
    struct u64_entry *known = u64_table_get(&copier->threads, id.index);
    if (!known->value) {
        struct thread_id copy = catalog_copy_thread(&copier->catalog, id);
        const struct thread *thread = catalog_thread(copier->from->catalog, id);
        const int32_t tids[] = {thread->tid, thread->pid};
        for (size_t i = 0; i < ARRAY_SIZE(tids); i++)
            profile_name_task(copier->into, copy, tids[i],
                              catalog_copy_name(&copier->catalog,
                                                profile_last_name(copier->from, thread, tids[i])));
        known->value = (uint64_t)copy.index + 1;
    }
    return (struct thread_id){(uint32_t)(known->value - 1)};
}

static struct thread_id other_threads(struct profile *profile)
{
    struct name_id name = catalog_add_name(profile->catalog, OTHERS);
    struct thread_id id =
        catalog_add_thread(profile->catalog, &(struct thread){-1, -1, name, name, name});
    profile_name_task(profile, id, -1, name);
    return id;
}

static uint32_t copy_fields(struct copier *copier, const struct profile_key *key, bool blank)
{
    size_t count = copier->from->fields.count;
    if (!count)
        return 0;
    AUTO_FREE struct name_id *names = xcalloc(count, sizeof *names);
    for (size_t i = 0; !blank && i < count; i++)
        names[i] = catalog_copy_name(&copier->catalog, profile_field(copier->from, key, i));
    return interner_add(&copier->into->field_sets, names, count * sizeof *names);
}

static struct profile_key copy_key(struct copier *copier, struct profile_key key,
                                   enum detail detail)
{
    struct catalog *catalog = copier->into->catalog;
    key.fields = copy_fields(copier, &key, detail == DETAIL_NONE);
    key.name = detail == DETAIL_NONE && key.name.index
                   ? catalog_add_name(catalog, OTHERS)
                   : catalog_copy_name(&copier->catalog, key.name);
    if (detail == DETAIL_WHOLE) {
        key.thread = copy_thread(copier, key.thread);
        key.stack = catalog_copy_stack(&copier->catalog, key.stack);
        return key;
    }
    struct location_id root = catalog_add_marker(catalog, MARKER_OVERFLOW, 0), own = root;
    if (detail == DETAIL_LEAF)
        own = catalog_copy_location(&copier->catalog,
                                    catalog_stack(copier->from->catalog, key.stack).own);
    key.thread = other_threads(copier->into);
    key.stack = catalog_add_stack(catalog, (struct location_id[]){own, own, root},
                                  own.index == root.index ? 2 : 3);
    return key;
}

static void add_row(struct copier *copier, const struct profile_row *row, enum detail detail)
{
    struct profile_key key = copy_key(copier, row->key, detail);
    profile_rows_add(&copier->into->rows, key, row);
}

/* Rounding down would wipe out each row of one sample at once, and call chains make most rows
 * such. Rounding by chance keeps every function's share right on average. */
static struct profile_row fade(struct profile_row row, uint64_t chance)
{
    uint64_t count = (row.count * (FADE_PARTS - 1) + chance % FADE_PARTS) / FADE_PARTS;
    row.weight = (uint64_t)((unsigned __int128)row.weight * count / MAX(row.count, 1));
    row.count = count;
    return row;
}

static int compare_weights(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The least weight with which a row stays whole. */
static uint64_t find_floor(const struct profile *profile, size_t most_rows)
{
    if (profile->rows.count <= most_rows)
        return 0;
    AUTO_VECTOR VECTOR(uint64_t) weights = {0};
    vector_for_each (row, &profile->rows)
        vector_push(&weights, row->weight);
    vector_sort(&weights, compare_weights);
    warnings_add(profile->catalog->warnings, "limit",
                 "a live view keeps %zu combinations of thread and stack, so the lightest now "
                 "count as " OTHERS " and [too many stacks]; record to a file to keep them all",
                 most_rows);
    return weights.items ? weights.items[most_rows / 2] + 1 : 0;
}

static void add_earlier(struct profile *into, const struct profile *from,
                        struct retained_options options)
{
    CLEANUP(copier_deinit) struct copier copier = {{into->catalog, from->catalog}, into, from};
    uint64_t floor = find_floor(from, options.most_rows), seed = hash_u64(options.serial);
    for (int light = 0; light <= (floor > 0); light++) {
        for (size_t i = 0; i < from->rows.count; i++) {
            struct profile_row row = from->rows.items[i];
            if ((row.weight < floor) != light)
                continue;
            row = options.fades ? fade(row, hash_u64(seed + i) >> 32) : row;
            bool has_room = into->rows.count < options.most_rows * 3 / 4;
            if (row.count)
                add_row(&copier, &row,
                        !light     ? DETAIL_WHOLE
                        : has_room ? DETAIL_LEAF
                                   : DETAIL_NONE);
        }
    }
}

void retained_init(struct retained *retained, const struct retained *earlier,
                   const struct profile *recent, struct retained_options options)
{
    struct profile *profile = &retained->profile;
    catalog_init_beside(&retained->catalog, recent->catalog);
    profile_init(profile, &retained->catalog);
    profile->by_cpu = recent->by_cpu;
    profile->without_chains = recent->without_chains;
    profile->fields = recent->fields;
    vector_for_each (event, &recent->events)
        vector_push(&profile->events, *event);
    if (earlier)
        add_earlier(profile, &earlier->profile, options);
    CLEANUP(copier_deinit)
    struct copier copier = {{profile->catalog, recent->catalog}, profile, recent};
    vector_for_each (row, &recent->rows)
        add_row(&copier, row, DETAIL_WHOLE);
}

void retained_deinit(struct retained *retained)
{
    retained->profile.fields = (string_list){0};
    profile_deinit(&retained->profile);
    catalog_deinit_beside(&retained->catalog);
}
