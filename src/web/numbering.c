#include "web/numbering.h"

enum path_role {
    PATH_OF_SAMPLE,
    PATH_OF_SPAN,
    PATH_OF_WAKER,
};

/* What a path is made from. */
struct origin_key {
    uint32_t stack;
    uint32_t role;
    struct name_id name, category;
};

struct origin {
    struct origin_key key;
    uint32_t spelling;
};

struct builder {
    struct numbering *numbering;
    struct slices *data;
    const struct catalog *catalog;
    TABLE(struct origin) origins;
    u64_table threads, span_frames; /* to their numbers */
    uint32_t *path_of_spelling;
    frame_list words;
};

static struct origin_key origin_of(const struct cell_key *key)
{
    return cell_has_name(key)
               ? (struct origin_key){key->stack, PATH_OF_SPAN, key->name, key->category}
               : (struct origin_key){key->stack, PATH_OF_SAMPLE};
}

static struct origin_key origin_of_waker(const struct cell_key *key)
{
    return (struct origin_key){key->woken_by ? key->waker_stack : NO_INDEX, PATH_OF_WAKER};
}

static uint64_t span_frame_key(struct name_id name, struct name_id category)
{
    return (uint64_t)name.index << 32 | category.index;
}

static void use_thread(struct builder *builder, uint32_t thread)
{
    if (thread != NO_INDEX)
        u64_table_get(&builder->threads, thread);
}

static void use_origin(struct builder *builder, struct origin_key origin)
{
    if (origin.stack != NO_INDEX)
        table_get(&builder->origins, &origin)->spelling = 0;
    if (origin.role == PATH_OF_SPAN)
        u64_table_get(&builder->span_frames, span_frame_key(origin.name, origin.category));
}

static void find_what_is_used(struct builder *builder)
{
    const struct grid *grid = &builder->data->grid;
    for (size_t i = 0; i < grid_size(grid); i++) {
        const struct cell_key *key = &grid_cell_at(grid, i)->key;
        use_thread(builder, key->thread);
        use_thread(builder, key->woken_by ? key->waker : NO_INDEX);
        use_origin(builder, origin_of(key));
        use_origin(builder, origin_of_waker(key));
    }
}

static int compare_threads(const void *left, const void *right, void *catalog)
{
    const struct thread *a = catalog_thread(catalog, *(const struct thread_id *)left);
    const struct thread *b = catalog_thread(catalog, *(const struct thread_id *)right);
    if (a->pid != b->pid || a->tid != b->tid)
        return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->tid, b->tid);
    return strcmp(catalog_name(catalog, a->comm), catalog_name(catalog, b->comm));
}

static void number_threads(struct builder *builder)
{
    struct numbering *numbering = builder->numbering;
    struct slices *data = builder->data;
    vector_for_each (used, &builder->threads)
        vector_push(&numbering->threads, (struct thread_id){(uint32_t)used->key});
    vector_sort_with(&numbering->threads, compare_threads, data->recording->catalog);
    for (size_t i = 0; i < numbering->threads.count; i++) {
        u64_table_get(&builder->threads, numbering->threads.items[i].index)->value = i;
        profile_note_thread(&data->of_samples.profile, data->recording,
                            numbering->threads.items[i]);
    }
}

struct keyed_span_frame {
    struct span_frame frame;
    uint64_t key;
};

static int compare_span_frames(const void *left, const void *right)
{
    const struct span_frame *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->category, b->category);
}

static void number_span_frames(struct builder *builder)
{
    struct numbering *numbering = builder->numbering;
    const struct slices *data = builder->data;
    AUTO_VECTOR VECTOR(struct keyed_span_frame) sorted = {0};
    vector_for_each (used, &builder->span_frames) {
        struct name_id name = {(uint32_t)(used->key >> 32)}, category = {(uint32_t)used->key};
        struct span_frame frame = {
            name.index ? catalog_name(builder->catalog, name)
                       : data->of_spans.profile.events.items[data->of_spans.spans.event].name,
            catalog_name(builder->catalog, category),
            holders_is_idle(&data->of_spans.spans.holders, name)};
        vector_push(&sorted, (struct keyed_span_frame){frame, used->key});
    }
    vector_sort(&sorted, compare_span_frames);
    vector_for_each (keyed, &sorted) {
        u64_table_get(&builder->span_frames, keyed->key)->value =
            numbering->frames.frames.count + numbering->span_frames.count;
        vector_push(&numbering->span_frames, keyed->frame);
    }
    vector_for_each (enclosure, &data->held.enclosures) {
        uint64_t key = span_frame_key(enclosure->key.name, enclosure->key.category);
        vector_push(&numbering->enclosure_frames,
                    (uint32_t)u64_table_get(&builder->span_frames, key)->value);
    }
}

/* Interns the path's frames, root first, followed by its own frame. */
static uint32_t spell(struct builder *builder, struct origin_key origin)
{
    const struct frame_table *frames = &builder->numbering->frames;
    struct stack stack = (origin.role == PATH_OF_WAKER ? waker_part : catalog_stack)(
        builder->catalog, (struct stack_id){origin.stack});
    builder->words.count = 0;
    if (stack.has_chain || origin.role != PATH_OF_SPAN)
        frame_table_spell(frames, stack, DEEPEST_PAGE_PATH, &builder->words);
    frame_list_reverse(&builder->words);
    size_t count;
    const struct frame_id *expansion = frame_table_expand(frames, stack.own, &count);
    uint32_t own = expansion[count - 1].index;
    if (origin.role == PATH_OF_SPAN) {
        uint64_t key = span_frame_key(origin.name, origin.category);
        own = (uint32_t)u64_table_get(&builder->span_frames, key)->value;
        vector_push(&builder->words, own);
    }
    vector_push(&builder->words, own);
    return interner_add(&builder->numbering->spellings, builder->words.items,
                        builder->words.count * sizeof(uint32_t));
}

static struct page_path path_of(const struct interner *spellings, uint32_t spelling)
{
    struct bytes bytes = interner_bytes(spellings, spelling);
    const uint32_t *words = (const uint32_t *)bytes.data;
    uint32_t depth = (uint32_t)(bytes.size / sizeof *words) - 1;
    return (struct page_path){words, depth, words[depth]};
}

static int compare_spellings(const void *left, const void *right, void *spellings)
{
    struct page_path a = path_of(spellings, *(const uint32_t *)left);
    struct page_path b = path_of(spellings, *(const uint32_t *)right);
    for (uint32_t i = 0; i < MIN(a.depth, b.depth); i++) {
        if (a.frames[i] != b.frames[i])
            return COMPARE(a.frames[i], b.frames[i]);
    }
    return a.depth != b.depth ? COMPARE(a.depth, b.depth) : COMPARE(a.own, b.own);
}

static void number_paths(struct builder *builder)
{
    struct numbering *numbering = builder->numbering;
    vector_for_each (origin, &builder->origins)
        origin->spelling = spell(builder, origin->key);
    AUTO_VECTOR VECTOR(uint32_t) sorted = {0};
    for (uint32_t i = 0; i < numbering->spellings.count; i++)
        vector_push(&sorted, i);
    vector_sort_with(&sorted, compare_spellings, &numbering->spellings);
    builder->path_of_spelling = xcalloc(sorted.count, sizeof(uint32_t));
    vector_for_each (spelling, &sorted) {
        builder->path_of_spelling[*spelling] = (uint32_t)numbering->paths.count;
        vector_push(&numbering->paths, path_of(&numbering->spellings, *spelling));
    }
}

static uint32_t number_of_thread(struct builder *builder, uint32_t thread)
{
    return thread == NO_INDEX ? NO_INDEX
                              : (uint32_t)u64_table_get(&builder->threads, thread)->value;
}

static uint32_t number_of_path(struct builder *builder, struct origin_key origin)
{
    return origin.stack == NO_INDEX
               ? NO_INDEX
               : builder->path_of_spelling[table_get(&builder->origins, &origin)->spelling];
}

static void renumber(void *context, struct cell_key *key)
{
    struct builder *builder = context;
    key->thread = number_of_thread(builder, key->thread);
    key->stack = number_of_path(builder, origin_of(key));
    key->waker_stack = number_of_path(builder, origin_of_waker(key));
    key->waker = number_of_thread(builder, key->woken_by ? key->waker : NO_INDEX);
}

void numbering_init(struct numbering *numbering, struct slices *data, unsigned detail)
{
    struct builder builder = {numbering, data, data->recording->catalog};
    *numbering = (struct numbering){0};
    frame_table_init(&numbering->frames, data->recording->catalog, detail);
    find_what_is_used(&builder);
    number_threads(&builder);
    number_span_frames(&builder);
    number_paths(&builder);
    grid_rekey(&data->grid, renumber, &builder);
    table_deinit(&builder.origins);
    table_deinit(&builder.threads);
    table_deinit(&builder.span_frames);
    vector_deinit(&builder.words);
    free(builder.path_of_spelling);
}

void numbering_deinit(struct numbering *numbering)
{
    frame_table_deinit(&numbering->frames);
    vector_deinit(&numbering->span_frames);
    vector_deinit(&numbering->paths);
    vector_deinit(&numbering->threads);
    vector_deinit(&numbering->enclosure_frames);
    interner_deinit(&numbering->spellings);
}
