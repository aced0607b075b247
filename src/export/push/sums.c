#include "export/push/sums.h"

#include "event/lacks.h"
#include "export/names.h"
#include "export/push/cgroups.h"
#include "import/remote/clickhouse.h"

/* As many as a reader takes. */
#define DEEPEST_STACK 8000
#define LONGEST_NAME 8192

static void collect(struct worker *worker, const struct sample *sample)
{
    const struct sums *sums = worker->context;
    sum_table *rows = worker->state;
    struct sum_key key = {
        .slice = sums->slice_ns ? sample->time / sums->slice_ns : 0,
        .cgroup = sample_has(sample, PERF_SAMPLE_CGROUP) ? sample->cgroup : 0,
        .event = sample->event->whole->index,
        .stack = worker_stack(worker, sample),
    };
    if (!event_lacks_threads(sample->event))
        key.comm = catalog_thread(worker->catalog, worker_task(worker, sample)->thread)->comm;
    struct sum *sum = table_get(rows, &key);
    sum->count += sample_count(sample);
    sum->weight += sample->period;
}

static void release(struct worker *worker)
{
    sum_table *rows = worker->state;
    table_deinit(rows);
}

static void merge(struct worker *worker)
{
    struct sums *sums = worker->context;
    sum_table *rows = worker->state;
    vector_for_each (row, rows) {
        struct sum *sum = table_get(&sums->rows, &row->key);
        sum->count += row->count;
        sum->weight += row->weight;
    }
    release(worker);
}

struct consumer sums_consumer(struct sums *sums)
{
    return (struct consumer){.context = sums,
                             .state_size = sizeof(sum_table),
                             .sample = collect,
                             .window_done = merge,
                             .release = release};
}

void sums_deinit(struct sums *sums)
{
    table_deinit(&sums->rows);
}

struct spelled_location {
    uint32_t first, count; /* in `expansions`; no frames until it is looked up */
};

struct namer {
    const struct catalog *catalog;
    struct named_sums *named;
    unsigned detail;
    VECTOR(struct spelled_location) locations;
    frame_list expansions, chain;
    VECTOR(const struct pushed_frame *) stack;
    u64_table containers; /* their names, by cgroup */
};

static void namer_deinit(struct namer *namer)
{
    vector_deinit(&namer->locations);
    vector_deinit(&namer->expansions);
    vector_deinit(&namer->chain);
    vector_deinit(&namer->stack);
    table_deinit(&namer->containers);
}

static const char *keep_text(struct named_sums *named, const char *text, size_t longest)
{
    return interner_string(&named->texts,
                           interner_add(&named->texts, text, strnlen(text, longest)));
}

static uint32_t add_frame(struct named_sums *named, const char *function, const char *object,
                          uint64_t flags)
{
    struct pushed_frame frame = {.function = keep_text(named, function, LONGEST_NAME),
                                 .object = keep_text(named, object, LONGEST_LABEL_VALUE),
                                 .flags = flags};
    const uint64_t parts[] = {hash_bytes(frame.function, strlen(frame.function)),
                              hash_bytes(frame.object, strlen(frame.object)), flags};
    frame.digest = hash_bytes(parts, sizeof parts);
    return interner_add(&named->frames, &frame, sizeof frame);
}

static void look_up(struct namer *namer, struct location_id id)
{
    const struct location *location = catalog_location(namer->catalog, id);
    struct frame frames[MOST_INLINED_FRAMES];
    size_t count = location_frames(location, namer->detail, frames);
    namer->locations.items[id.index] =
        (struct spelled_location){(uint32_t)namer->expansions.count, (uint32_t)count};
    /* Its own name has a pid, which would keep equal stacks of two processes apart. */
    bool is_jit = location->image && image_key_of(location->image)->kind == IMAGE_JIT;
    const char *object = is_jit ? "[JIT]" : location_object_name(location);
    AUTO_FREE char *stand_in = unnamed_code_name(object);
    uint64_t flags = location_level(location) == 'k' ? STORED_FRAME_KERNEL : 0;
    for (size_t i = 0; i < count; i++)
        vector_push(&namer->expansions,
                    add_frame(namer->named, frames[i].function ?: stand_in, object,
                              flags | (frames[i].inlined ? STORED_FRAME_INLINED : 0)));
}

static const uint32_t *spell_location(void *context, struct location_id id, size_t *count)
{
    struct namer *namer = context;
    vector_extend(&namer->locations, (size_t)id.index + 1);
    if (!namer->locations.items[id.index].count)
        look_up(namer, id);
    *count = namer->locations.items[id.index].count;
    return namer->expansions.items + namer->locations.items[id.index].first;
}

static uint32_t function_of(struct namer *namer, struct location_id id)
{
    size_t count;
    const uint32_t *frames = spell_location(namer, id, &count);
    return frames[count - 1];
}

static bool chain_holds_own(struct stack stack)
{
    for (size_t i = 0; i < stack.depth; i++) {
        if (stack.frames[i].index == stack.own.index)
            return true;
    }
    return false;
}

/* In an imported stack, the frames before the sample's own are those that were inlined into it. */
static void mark_inlined(struct namer *namer, uint32_t own)
{
    vector_for_each (index, &namer->chain) {
        if (*index == own)
            return;
        const struct pushed_frame *frame =
            (const void *)interner_bytes(&namer->named->frames, *index).data;
        *index = add_frame(namer->named, frame->function, frame->object,
                           frame->flags | STORED_FRAME_INLINED);
    }
}

static void name_stack(struct namer *namer, struct stack_id id, struct pushed_row *row)
{
    struct named_sums *named = namer->named;
    struct stack stack = catalog_stack(namer->catalog, id);
    frame_list *chain = &namer->chain;
    chain->count = namer->stack.count = 0;
    /* A precise sample may lie in another function than its chain starts in. */
    uint32_t own = function_of(namer, stack.own);
    bool starts_elsewhere = own != function_of(namer, stack.frames[0]);
    bool has_inlined_start = starts_elsewhere && chain_holds_own(stack);
    if (starts_elsewhere && !has_inlined_start)
        vector_push(chain, own);
    stack_spell(stack, 0, spell_location, namer, chain);
    if (has_inlined_start)
        mark_inlined(namer, own);
    if (chain->count > DEEPEST_STACK) {
        chain->count = DEEPEST_STACK;
        *vector_last(chain) = add_frame(named, "[truncated]", "[truncated]", 0);
    }
    vector_for_each (index, chain) {
        const struct pushed_frame *frame =
            (const void *)interner_bytes(&named->frames, *index).data;
        vector_push(&namer->stack, frame);
        const uint64_t parts[] = {row->stack_digest, frame->digest};
        row->stack_digest = hash_bytes(parts, sizeof parts);
    }
    row->depth = chain->count;
    uint32_t kept = interner_add(&named->stacks, namer->stack.items, row->depth * sizeof(void *));
    row->frames = (const void *)interner_bytes(&named->stacks, kept).data;
}

static const char *name_container(struct namer *namer, uint64_t cgroup, const char *path)
{
    struct u64_entry *known = u64_table_get(&namer->containers, cgroup);
    if (!known->pointer) {
        AUTO_FREE char *container = container_of_cgroup(path);
        known->pointer = (char *)keep_text(namer->named, container, LONGEST_LABEL_VALUE);
    }
    return known->pointer;
}

static int compare_rows(const void *left, const void *right)
{
    const struct pushed_row *a = left, *b = right;
    int order = COMPARE(a->slice, b->slice);
    order = order ?: strcmp(a->event, b->event);
    order = order ?: COMPARE(a->stack_digest, b->stack_digest);
    for (size_t i = 0; !order && i < OWN_LABEL_COUNT; i++)
        order = strcmp(a->own[i], b->own[i]);
    return order;
}

static void merge_row(struct pushed_row *kept, const struct pushed_row *row)
{
    kept->count += row->count;
    kept->weight += row->weight;
}

void sums_name(struct sums *sums, const struct recording *recording,
               const char *const given[OWN_LABEL_COUNT], struct named_sums *named)
{
    CLEANUP(namer_deinit)
    struct namer namer = {.catalog = recording->catalog,
                          .named = named,
                          .detail = sums->inlines ? FRAMES_INLINED : 0};
    vector_for_each (sum, &sums->rows) {
        const struct event_desc *event = recording->info.events.list.items[sum->key.event];
        const char *cgroup = machine_cgroup_path(recording->machine, sum->key.cgroup) ?: "";
        const char *const found[] = {[OWN_HOST] = recording->info.hostname,
                                     [OWN_COMM] = catalog_name(namer.catalog, sum->key.comm),
                                     [OWN_CGROUP] = cgroup,
                                     [OWN_CONTAINER] =
                                         name_container(&namer, sum->key.cgroup, cgroup)};
        struct pushed_row row = {.slice = sum->key.slice,
                                 .event = event->whole_name ?: event->name,
                                 .weighs_time = event_counts_time(event),
                                 .lacks_periods = event->lacks & LACKS_PERIODS,
                                 .count = sum->count,
                                 .weight = sum->weight};
        for (size_t i = 0; i < OWN_LABEL_COUNT; i++)
            row.own[i] = keep_text(named, given[i] ?: found[i] ?: "", LONGEST_LABEL_VALUE);
        name_stack(&namer, sum->key.stack, &row);
        vector_push(&named->rows, row);
    }
    table_clear(&sums->rows);
    vector_sort_unique(&named->rows, compare_rows, merge_row);
}

void named_sums_deinit(struct named_sums *named)
{
    vector_deinit(&named->rows);
    interner_deinit(&named->texts);
    interner_deinit(&named->frames);
    interner_deinit(&named->stacks);
}
