#include "analysis/profile/query.h"

#include "analysis/profile/sample_fields.h"
#include "base/parallel.h"
#include "pipeline/workers/stack_filter.h"

_Static_assert(DEEPEST_SPELLING + MOST_INLINED_FRAMES <= UINT16_MAX,
               "a passage has 16-bit positions");
#define UNSET UINT32_MAX
#define MOST_MEMOS_PER_ROW 256
#define ROWS_PER_SHARD 8192
#define MOST_SHARDS 64
#define FETCH_DISTANCE 6

/* A path is interned as these words, followed by its frames. */
enum {
    PATH_ROW_GROUP,
    PATH_OWN_FRAME,
    PATH_HEADER_WORDS,
};

/* Whether a row passes the filter, and its labels, depend on all of its key but the stack. */
struct row_class {
    struct profile_key key;
    uint32_t group; /* plus 1; 0 when the filter rejects it */
    bool known;
};

struct entry_slot {
    uint32_t row_group, frame_group;
    struct passage open; /* while `frames` is above 0; it has no end yet */
    uint32_t frames;     /* how many of the present path's belong to it */
    bool is_hidden;
};

struct visit {
    uint32_t entry;
    uint16_t innermost_before;
};

/* A row that has passed the filter. */
struct kept_row {
    struct amount amount;
    const struct statistics *durations;
    struct stack stack;
    uint32_t row_group;
    struct frame_id own;
    uint32_t path; /* within its shard, or else one of the two values below */
};

#define PATH_UNWANTED UINT32_MAX
#define PATH_UNMEASURED (UINT32_MAX - 1)

/* Rows with different frames of their own have different paths. So rows are dealt into shards by
 * that frame, and each shard finds its distinct paths on a thread, with no lock. */
typedef VECTOR(struct kept_row) shard;

struct builder {
    struct profile_table *table;
    const struct profile *profile;
    const struct query *query;
    bool by_line, has_frame_keys, rows_depend_on_stack;
    struct interner row_groups, frame_groups; /* arrays of labels */
    TABLE(struct row_class) classes;
    struct stack_filter *stacks;
    size_t parallelism_field;
    /* With children, only the functions that hold this have entries. Otherwise NULL. */
    const char *symbol_part;
    /* A memo, or NULL for a table of few rows: clearing it for each event is quadratic. */
    uint32_t *group_of_frame;
    /* For each frame group, the entry that it had in the latest row group: most look-ups hit it. */
    VECTOR(uint32_t) recent_entry;
    u64_table entry_ids;
    VECTOR(struct entry_slot) slots;
    VECTOR(shard) shards;
    VECTOR(struct visit) trail; /* for each frame of the present path, from the root */
    VECTOR(struct passage) passages;
};

static uint32_t intern_labels(struct builder *builder, struct label_source source, bool per_frame)
{
    const struct sort_keys *keys = &builder->query->keys;
    struct label labels[MOST_SORT_KEYS] = {0};
    source.profile = builder->profile;
    source.frames = builder->table->frames;
    for (size_t i = 0; i < keys->count; i++) {
        source.field = keys->keys[i].field;
        if (keys->keys[i].per_frame == per_frame)
            labels[i] = keys->keys[i].label(&source);
    }
    return interner_add(per_frame ? &builder->frame_groups : &builder->row_groups, labels,
                        keys->count * sizeof *labels);
}

static bool is_wanted(const struct builder *builder, struct frame_id id)
{
    const struct named_frame *frame = frame_table_get(builder->table->frames, id);
    return !builder->symbol_part || (!frame->unknown && strstr(frame->name, builder->symbol_part));
}

/* The frames that are not wanted share a group of one byte, which no array of labels is. */
static ALWAYS_INLINE uint32_t frame_group(struct builder *builder, struct frame_id frame)
{
    uint32_t unkept = UNSET;
    uint32_t *group = builder->group_of_frame ? &builder->group_of_frame[frame.index] : &unkept;
    if (UNLIKELY(*group == UNSET)) {
        *group = is_wanted(builder, frame)
                     ? intern_labels(builder, (struct label_source){.frame = frame}, true)
                     : interner_add(&builder->frame_groups, "", 1);
        if (*group == builder->recent_entry.count)
            vector_push(&builder->recent_entry, UNSET);
    }
    return *group;
}

static uint32_t add_entry(struct builder *builder, uint32_t row_group, uint32_t group)
{
    struct u64_entry *id = u64_table_get(&builder->entry_ids, (uint64_t)row_group << 32 | group);
    if (id->value)
        return (uint32_t)id->value - 1;
    struct profile_table *table = builder->table;
    const struct sort_keys *keys = &builder->query->keys;
    const struct label *of_row = (const void *)interner_bytes(&builder->row_groups, row_group).data;
    struct bytes frame_labels = interner_bytes(&builder->frame_groups, group);
    const struct label *of_frame = (const void *)frame_labels.data;
    bool is_hidden = frame_labels.size == 1;
    struct label *labels = arena_allocate(&table->arena, keys->count * sizeof *labels);
    for (size_t i = 0; !is_hidden && i < keys->count; i++)
        labels[i] = keys->keys[i].per_frame ? of_frame[i] : of_row[i];
    vector_push(&table->entries,
                (struct entry){.labels = labels, .id = (uint32_t)table->entries.count});
    vector_push(&builder->slots, (struct entry_slot){row_group, group, .is_hidden = is_hidden});
    id->value = table->entries.count;
    return (uint32_t)id->value - 1;
}

static ALWAYS_INLINE uint32_t entry_for(struct builder *builder, uint32_t row_group,
                                        struct frame_id frame)
{
    uint32_t group = frame_group(builder, frame);
    uint32_t *recent = &builder->recent_entry.items[group];
    if (UNLIKELY(*recent == UNSET || builder->slots.items[*recent].row_group != row_group))
        *recent = add_entry(builder, row_group, group);
    return *recent;
}

/* The row's group plus 1, or 0 if it is filtered out. */
static uint32_t classify(struct builder *builder, const struct profile_row *row)
{
    const struct catalog *catalog = builder->profile->catalog;
    const struct query *query = builder->query;
    if (query->accepts && !query->accepts(query->context, row))
        return 0;
    if (builder->stacks && !stack_filter_accepts(builder->stacks, row->key.stack))
        return 0;
    struct profile_key key = row->key;
    key.stack.index = builder->rows_depend_on_stack ? key.stack.index : 0;
    struct row_class *class = table_get(&builder->classes, &key);
    if (!class->known &&
        (!query->filter ||
         filter_accepts_thread(query->filter, catalog, catalog_thread(catalog, key.thread))))
        class->group = 1 + intern_labels(builder, (struct label_source){.row = &row->key}, false);
    class->known = true;
    return class->group;
}

/* Lays out a path's key in `words`. */
static void spell_path(const struct builder *builder, const struct kept_row *kept,
                       frame_list *words)
{
    vector_reserve(words, PATH_HEADER_WORDS);
    words->items[PATH_ROW_GROUP] = kept->row_group;
    words->items[PATH_OWN_FRAME] = kept->own.index;
    words->count = PATH_HEADER_WORDS;
    frame_table_spell(builder->table->frames, kept->stack, builder->query->max_stack, words);
}

static bool path_is_wanted(const struct builder *builder, const frame_list *words)
{
    for (size_t i = PATH_OWN_FRAME; i < words->count; i++) {
        if (is_wanted(builder, (struct frame_id){words->items[i]}))
            return true;
    }
    return false;
}

static struct amount amount_of(const struct builder *builder, const struct profile_row *row)
{
    if (LIKELY(builder->query->measure != MEASURE_LATENCY))
        return (struct amount){row->count, row->weight};
    /* An idle CPU delays nothing. */
    if (!catalog_thread(builder->profile->catalog, row->key.thread)->tid)
        return (struct amount){row->count};
    uint64_t running =
        profile_field_number(builder->profile, &row->key, builder->parallelism_field);
    return (struct amount){row->count, (row->weight + running / 2) / MAX(running, 1)};
}

static bool is_measured(const struct builder *builder, struct stack stack)
{
    enum measure measure = builder->query->measure;
    if (LIKELY(measure != MEASURE_KERNEL && measure != MEASURE_USER))
        return true;
    return catalog_location(builder->profile->catalog, stack.own)->mode ==
           (measure == MEASURE_KERNEL ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);
}

static void deal_row(struct builder *builder, const struct profile_row *row)
{
    struct amount amount = amount_of(builder, row);
    amount_add(&builder->table->whole, amount);
    uint32_t row_group = classify(builder, row);
    if (!row_group--)
        return;
    struct stack stack = catalog_stack(builder->profile->catalog, row->key.stack);
    size_t count;
    const struct frame_id *frames = frame_table_expand(builder->table->frames, stack.own, &count);
    /* Self time goes to the real function, but to the line that was executing. */
    struct frame_id own = frames[builder->by_line ? 0 : count - 1];
    vector_push(&builder->shards.items[own.index % builder->shards.count],
                (struct kept_row){.amount = amount,
                                  .durations = row->durations,
                                  .stack = stack,
                                  .row_group = row_group,
                                  .own = own});
}

static void find_paths(void *context, size_t index, UNUSED unsigned thread)
{
    const struct builder *builder = context;
    AUTO_VECTOR frame_list words = {0};
    const shard *rows = &builder->shards.items[index];
    vector_for_each (kept, rows) {
        struct stack later =
            rows->items[MIN((size_t)(kept - rows->items) + FETCH_DISTANCE, rows->count - 1)].stack;
        for (size_t at = 0; at < later.depth; at += 64 / sizeof *later.frames)
            __builtin_prefetch(later.frames + at);
        spell_path(builder, kept, &words);
        if (builder->symbol_part && !path_is_wanted(builder, &words))
            kept->path = PATH_UNWANTED;
        else if (!is_measured(builder, kept->stack))
            kept->path = PATH_UNMEASURED;
        else
            kept->path = interner_add(&builder->table->path_keys.items[index], words.items,
                                      words.count * sizeof *words.items);
    }
}

/* The paths of its shard have `keys`, and start at `first` among the table's. */
static void add_row(struct builder *builder, const struct kept_row *kept,
                    const struct interner *keys, size_t first)
{
    struct profile_table *table = builder->table;
    struct amount amount = kept->amount;
    if (kept->path == PATH_UNWANTED)
        return;
    amount_add(&table->shown, amount);
    if (kept->path == PATH_UNMEASURED)
        return;

    size_t index = first + kept->path;
    if (index == table->paths.count) {
        struct bytes key = interner_bytes(keys, kept->path);
        vector_push(&table->paths,
                    (struct path){(const struct frame_id *)key.data + PATH_HEADER_WORDS,
                                  (uint32_t)(key.size / sizeof(uint32_t)) - PATH_HEADER_WORDS,
                                  entry_for(builder, kept->row_group, kept->own), kept->row_group});
    }
    struct path *path = &table->paths.items[index];
    struct entry *entry = &table->entries.items[path->owner];
    amount_add(&path->amount, amount);
    amount_add(&entry->self, amount);
    if (kept->durations && !entry->durations)
        entry->durations = ARENA_NEW(&table->arena, struct statistics);
    if (kept->durations)
        statistics_merge(entry->durations, kept->durations);
}

static void add_rows(struct builder *builder, uint32_t event)
{
    struct profile_table *table = builder->table;
    size_t row_count = query_row_count(builder->query, builder->profile);
    size_t shard_count = MIN(1 + row_count / ROWS_PER_SHARD, MOST_SHARDS);
    vector_extend(&builder->shards, shard_count);
    vector_extend(&table->path_keys, shard_count);
    vector_for_each (rows, &builder->shards)
        vector_reserve(rows, MIN(row_count, 2 * ROWS_PER_SHARD));
    for (size_t i = 0; i < row_count; i++) {
        const struct profile_row *row = query_row(builder->query, builder->profile, i);
        profile_fetch_ahead(builder->profile, row);
        if (row->key.event == event)
            deal_row(builder, row);
    }
    parallel_for(shard_count, find_paths, builder);
    size_t path_count = 0;
    vector_for_each (keys, &table->path_keys)
        path_count += keys->count;
    vector_reserve(&table->paths, path_count);
    for (size_t i = 0; i < shard_count; i++) {
        size_t first = table->paths.count;
        vector_for_each (kept, &builder->shards.items[i])
            add_row(builder, kept, &table->path_keys.items[i], first);
        vector_deinit(&builder->shards.items[i]);
    }
    vector_deinit(&builder->shards);
}

static void add_passage(struct builder *builder, struct passage passage)
{
    struct entry *entry = &builder->table->entries.items[passage.entry];
    amount_add(&entry->total, paths_sum(builder->table->links, passage.first, passage.end));
    entry->passage_count++;
    vector_push(&builder->passages, passage);
}

/* Ends the open passage before this path, where the next one then starts. */
static ALWAYS_INLINE void cut_passage(struct builder *builder, struct entry_slot *slot,
                                      uint32_t path)
{
    slot->open.end = path;
    if (slot->frames && slot->open.first < path)
        add_passage(builder, slot->open);
    slot->open.first = path;
}

static void leave_frames(struct builder *builder, uint32_t path, uint32_t kept)
{
    while (builder->trail.count > kept) {
        struct visit visit = builder->trail.items[--builder->trail.count];
        struct entry_slot *slot = &builder->slots.items[visit.entry];
        cut_passage(builder, slot, path);
        slot->open.innermost = visit.innermost_before;
        slot->frames--;
    }
}

static void enter_frames(struct builder *builder, uint32_t index)
{
    const struct path *path = &builder->table->paths.items[index];
    for (uint32_t level = (uint32_t)builder->trail.count; level < path->depth; level++) {
        uint32_t id = entry_for(builder, path->row_group, path_frame(path, level));
        struct entry_slot *slot = &builder->slots.items[id];
        cut_passage(builder, slot, index);
        vector_push(&builder->trail, (struct visit){id, slot->open.innermost});
        slot->open.entry = id;
        slot->open.innermost = (uint16_t)level;
        if (!slot->frames++)
            slot->open.outermost = (uint16_t)level;
    }
}

static void pass_through_owner(struct builder *builder, uint32_t index)
{
    const struct path *path = &builder->table->paths.items[index];
    struct entry_slot *slot = &builder->slots.items[path->owner];
    uint16_t leaf = (uint16_t)(path->depth - 1);
    cut_passage(builder, slot, index);
    slot->open.first = index + 1;
    add_passage(builder, (struct passage){.first = index,
                                          .end = index + 1,
                                          .outermost = slot->frames ? slot->open.outermost : leaf,
                                          .innermost = leaf,
                                          .entry = path->owner});
}

static void hand_out_passages(struct builder *builder)
{
    struct profile_table *table = builder->table;
    struct passage *place = table->passages =
        xreallocarray(NULL, builder->passages.count, sizeof *table->passages);
    AUTO_FREE struct passage **places = xcalloc(table->entries.count, sizeof(struct passage *));
    vector_for_each (entry, &table->entries) {
        entry->passages = places[entry->id] = place;
        place += entry->passage_count;
    }
    vector_for_each (passage, &builder->passages)
        *places[passage->entry]++ = *passage;
}

/* Only the frames in which a path differs from the last are visited. */
static void link_passages(struct builder *builder)
{
    struct profile_table *table = builder->table;
    bool with_callers =
        builder->query->children && (builder->has_frame_keys || builder->symbol_part);
    table->links = paths_link(&table->paths, with_callers);
    uint32_t count = (uint32_t)table->paths.count;
    for (uint32_t index = 0; index < count; index++) {
        if (with_callers) {
            __builtin_prefetch(table->paths.items[MIN(index + FETCH_DISTANCE, count - 1)].frames);
            leave_frames(builder, index, table->links[index].shared);
            enter_frames(builder, index);
        }
        pass_through_owner(builder, index);
    }
    leave_frames(builder, count, 0);
    hand_out_passages(builder);
    vector_deinit(&builder->passages);
    vector_deinit(&builder->trail);
}

static void entry_deinit(struct entry *entry)
{
    if (entry->durations)
        statistics_deinit(entry->durations);
}

static void drop_hidden_entries(struct builder *builder)
{
    struct profile_table *table = builder->table;
    size_t kept = 0;
    vector_for_each (entry, &table->entries) {
        if (builder->slots.items[entry->id].is_hidden)
            entry_deinit(entry);
        else
            table->entries.items[kept++] = *entry;
    }
    table->entries.count = kept;
}

int entry_compare_labels(const struct profile_table *table, const struct entry *a,
                         const struct entry *b)
{
    int order = 0;
    for (size_t i = 0; !order && i < table->query.keys.count; i++)
        order = label_compare(&table->query.keys.keys[i], a->labels[i], b->labels[i]);
    return order;
}

static int compare_entries(const void *left, const void *right, void *table)
{
    const struct entry *a = left, *b = right;
    if (a->total.weight != b->total.weight)
        return COMPARE(b->total.weight, a->total.weight);
    if (a->self.weight != b->self.weight)
        return COMPARE(b->self.weight, a->self.weight);
    return entry_compare_labels(table, a, b);
}

rows_by_event rows_by_event_list(const struct profile *profile)
{
    rows_by_event lists = {0};
    vector_extend(&lists, profile->events.count);
    for (uint32_t i = 0; i < profile->rows.count; i++)
        vector_push(&lists.items[profile->rows.items[i].key.event], i);
    return lists;
}

void rows_by_event_deinit(rows_by_event *lists)
{
    vector_for_each (list, lists)
        vector_deinit(list);
    vector_deinit(lists);
}

void profile_table_build(struct profile_table *table, const struct profile *profile, uint32_t event,
                         const struct frame_table *frames, const struct query *query)
{
    *table = (struct profile_table){
        .query = *query, .event = profile->events.items[event], .frames = frames};
    struct builder builder = {table, profile, query,
                              .parallelism_field = profile_field_index(profile, FIELD_PARALLELISM)};
    for (size_t i = 0; i < query->keys.count; i++) {
        builder.by_line |= query->keys.keys[i].per_frame && query->keys.keys[i].needs_lines;
        builder.has_frame_keys |= query->keys.keys[i].per_frame;
        builder.rows_depend_on_stack |= query->keys.keys[i].needs_chains;
    }
    struct filter of_stacks = query->filter ? *query->filter : (struct filter){0};
    if (query->children)
        builder.symbol_part = TAKE(of_stacks.symbol_part);
    builder.stacks = stack_filter_create(&of_stacks, profile->catalog);
    size_t row_count = query_row_count(query, profile);
    if (frames->frames.count / MOST_MEMOS_PER_ROW <= row_count) {
        builder.group_of_frame = xreallocarray(NULL, frames->frames.count, sizeof(uint32_t));
        memset(builder.group_of_frame, 0xff, frames->frames.count * sizeof(uint32_t));
    }

    add_rows(&builder, event);
    link_passages(&builder);
    if (builder.symbol_part)
        drop_hidden_entries(&builder);
    if (query->relative)
        table->whole = table->shown;
    vector_sort_with(&table->entries, compare_entries, table);
    table->query.rows = NULL;

    interner_deinit(&builder.row_groups);
    interner_deinit(&builder.frame_groups);
    table_deinit(&builder.classes);
    table_deinit(&builder.entry_ids);
    free(builder.group_of_frame);
    stack_filter_destroy(builder.stacks);
    vector_deinit(&builder.recent_entry);
    vector_deinit(&builder.slots);
}

void profile_table_deinit(struct profile_table *table)
{
    vector_for_each (entry, &table->entries)
        entry_deinit(entry);
    vector_deinit(&table->entries);
    vector_deinit(&table->paths);
    free(TAKE(table->links));
    free(TAKE(table->passages));
    vector_for_each (keys, &table->path_keys)
        interner_deinit(keys);
    vector_deinit(&table->path_keys);
    arena_deinit(&table->arena);
}
