#include "analysis/profile/frame_table.h"

#include "analysis/profile/namesakes.h"
#include "base/parallel.h"
#include "image/address_sort.h"

#define CHUNK_SIZE 512

struct placed_location {
    uint64_t offset; /* again, for sorting */
    struct location location;
    uint32_t id;
    uint16_t frame_count;
    bool is_repeat; /* it has the frames of the one before it, which are not listed again */
};

/* Some locations of one image. The first chunk of each image pays for loading it. */
struct chunk {
    struct placed_location *locations;
    size_t count, rank;
    unsigned urgency;
    VECTOR(struct frame) frames;
};

struct image_locations {
    struct image *key;
    VECTOR(struct placed_location) locations;
};

struct lookup {
    TABLE(struct image_locations) images;
    VECTOR(struct chunk) chunks;
    unsigned detail;
    const struct progress *progress;
};

/* A function as one image has it. Its name is compared by pointer, which is quick. */
struct symbol_key {
    struct image *image;
    const char *name;
    uint64_t identity; /* its start, or if it is inlined what tells it from its namesakes */
    uint64_t flags;
};

struct symbol_use {
    struct symbol_key key;
    struct named_frame frame;
    bool can_have_twin;
    const char *mangled;
    struct source_function *origin;
};

struct line_key {
    uint64_t use_and_line;
    const char *file;
};

struct line_use {
    struct line_key key;
};

struct ranked {
    struct named_frame frame;
    const struct image *image; /* NULL if its twins are the same function */
    uint32_t origin;
};

/* In the order of their offsets, so that each look-up finds in the cache what the last one used. */
static void sort_image(void *context, size_t index, UNUSED unsigned thread)
{
    const struct lookup *lookup = context;
    vector_sort_by_address(&lookup->images.items[index].locations);
}

static void group_by_image(struct lookup *lookup, const struct catalog *catalog)
{
    for (uint32_t id = 0; id < catalog->locations.count; id++) {
        const struct location *location = catalog_location(catalog, (struct location_id){id});
        vector_push(&table_get(&lookup->images, &location->image)->locations,
                    (struct placed_location){location->offset, *location, id});
    }
    parallel_for(lookup->images.count, sort_image, lookup);
    vector_for_each (image, &lookup->images) {
        for (size_t at = 0; at < image->locations.count; at += CHUNK_SIZE)
            vector_push(&lookup->chunks,
                        (struct chunk){.locations = image->locations.items + at,
                                       .count = MIN(CHUNK_SIZE, image->locations.count - at),
                                       .rank = lookup->chunks.count});
    }
}

static int compare_urgency(const void *left, const void *right)
{
    const struct chunk *a = left, *b = right;
    return a->urgency != b->urgency ? COMPARE(b->urgency, a->urgency) : COMPARE(a->rank, b->rank);
}

/* Loads come first, the kernel's slow one ahead of the others. Its other chunks come last, so that
 * no thread waits for it while there is other work. */
static void order_chunks(struct lookup *lookup)
{
    const struct location *previous = NULL;
    vector_for_each (chunk, &lookup->chunks) {
        const struct location *location = &chunk->locations[0].location;
        bool loads = !previous || previous->image != location->image;
        bool in_kernel = location->mode == PERF_RECORD_MISC_KERNEL;
        bool is_kernel = location->image && image_key_of(location->image)->kind == IMAGE_KERNEL;
        chunk->urgency = loads && is_kernel ? 3 : in_kernel ? 0 : loads ? 2 : 1;
        previous = location;
    }
    vector_sort(&lookup->chunks, compare_urgency);
}

static bool is_same_frame(const struct frame *a, const struct frame *b)
{
    return a->function && a->function == b->function && a->start == b->start &&
           a->file == b->file && a->line == b->line && a->mangled == b->mangled &&
           a->origin == b->origin;
}

/* The frames of the location before it end where its own start. */
static bool repeats_last(const struct placed_location *placed, const struct frame *frames)
{
    size_t count = placed->frame_count;
    bool repeats = placed[-1].frame_count == count &&
                   placed[-1].location.mode == placed->location.mode && placed->location.image;
    for (const struct frame *frame = frames; repeats && frame < frames + count; frame++)
        repeats = is_same_frame(frame, frame - count);
    return repeats;
}

static void look_up_chunk(void *context, size_t index, UNUSED unsigned thread)
{
    const struct lookup *lookup = context;
    struct chunk chunk = lookup->chunks.items[index];
    progress_report(lookup->progress, "Reading", "symbols", index, lookup->chunks.count);
    for (size_t i = 0; i < chunk.count; i++) {
        vector_reserve(&chunk.frames, chunk.frames.count + MOST_INLINED_FRAMES);
        struct placed_location *placed = &chunk.locations[i];
        struct frame *frames = chunk.frames.items + chunk.frames.count;
        placed->frame_count = (uint16_t)location_frames(&placed->location, lookup->detail, frames);
        placed->is_repeat = i && repeats_last(placed, frames);
        chunk.frames.count += placed->is_repeat ? 0 : placed->frame_count;
    }
    lookup->chunks.items[index] = chunk;
}

struct builder {
    struct frame_table *table;
    struct catalog *catalog;
    TABLE(struct symbol_use) symbols;
    TABLE(struct line_use) lines;
};

static uint32_t add_symbol(struct builder *builder, const struct location *location,
                           const struct frame *frame)
{
    bool unknown = !frame->function;
    uint64_t address = location->offset + location->stepped_back;
    bool is_jit = location->image && image_key_of(location->image)->kind == IMAGE_JIT;
    /* An address in generated code says nothing once its process has gone. */
    const char *name = unknown && is_jit ? "[unnamed code]" : frame->function;
    uint64_t start = !name ? address : unknown || frame->inlined ? 0 : frame->start;
    struct symbol_key key = {
        .image = location->image,
        .name = frame->function,
        .identity = frame->inlined ? (uintptr_t)frame->mangled | (uintptr_t)frame->origin : start,
        .flags = (uint64_t)location->mode << 1 | frame->inlined};
    struct symbol_use *use = table_get(&builder->symbols, &key);
    if (!use->frame.name) {
        struct catalog *catalog = builder->catalog;
        const char *object = builder->table->has_places && location->image
                                 ? location_object_path(location)
                                 : location_object_name(location);
        use->frame = (struct named_frame){
            .name = name ?: arena_printf(&builder->table->arena, "0x%" PRIx64, address),
            .object = catalog_name(catalog, catalog_add_name(catalog, object)),
            .start = start,
            .level = location_level(location),
            .inlined = frame->inlined,
            .unknown = unknown,
        };
        use->frame.short_name = use->frame.name;
        use->mangled = frame->mangled;
        use->origin = frame->origin;
        /* A JIT compiles one function many times, and a text may spell one in two ways. */
        use->can_have_twin = location->image && !is_jit &&
                             (frame->origin || image_key_of(location->image)->kind != IMAGE_NAMED);
    }
    return (uint32_t)(use - builder->symbols.items);
}

/* The frame's index among `lines`, where each function is also present without a line. */
static uint32_t add_frame(struct builder *builder, const struct location *location,
                          const struct frame *frame)
{
    uint64_t symbol = add_symbol(builder, location, frame);
    struct line_key key = {symbol << 32, NULL};
    struct line_use *use = table_get(&builder->lines, &key);
    if (frame->file) {
        key = (struct line_key){symbol << 32 | frame->line, frame->file};
        use = table_get(&builder->lines, &key);
    }
    return (uint32_t)(use - builder->lines.items);
}

static void add_chunk(struct builder *builder, const struct chunk *chunk)
{
    const struct frame_table *table = builder->table;
    const struct frame *frame = chunk->frames.items;
    const struct frame_id *last = NULL;
    for (const struct placed_location *placed = chunk->locations;
         placed < chunk->locations + chunk->count; placed++) {
        struct frame_id *expansion = table->expansions + table->first_of_location[placed->id];
        for (size_t i = 0; i < placed->frame_count; i++)
            expansion[i].index =
                placed->is_repeat ? last[i].index : add_frame(builder, &placed->location, frame++);
        table->has_symbol[placed->id] = frame[-1].function && !frame[-1].made_up;
        last = expansion;
    }
}

static void tell_namesakes_apart(struct builder *builder)
{
    AUTO_VECTOR namesake_list functions = {0};
    vector_for_each (use, &builder->symbols) {
        if (use->mangled || use->origin)
            vector_push(&functions, (struct namesake){.name = &use->frame.name,
                                                      .object = use->frame.object,
                                                      .image = use->key.image,
                                                      .mangled = use->mangled,
                                                      .origin = use->origin});
    }
    namesakes_tell_apart(&functions, &builder->table->arena);
}

static int compare_names(const struct named_frame *a, const struct named_frame *b)
{
    int order = strcmp(a->name, b->name);
    if (!order && a->object != b->object)
        order = strcmp(a->object, b->object);
    return order ? order : COMPARE(a->level * 2 + a->inlined, b->level * 2 + b->inlined);
}

static int compare_frames(const void *left, const void *right)
{
    const struct named_frame *a = *(const struct named_frame *const *)left;
    const struct named_frame *b = *(const struct named_frame *const *)right;
    int order = compare_names(a, b);
    order = order ? order : COMPARE(a->start, b->start);
    order = order ? order : strcmp(a->file ? a->file : "", b->file ? b->file : "");
    return order ? order : COMPARE(a->line, b->line);
}

/* Among frames of one name, clears `start` unless one image has the name at two places. */
static void settle_twins(struct ranked **group, size_t count)
{
    AUTO_TABLE u64_table starts = {0};
    bool twins = false;
    for (size_t i = 0; count > 1 && i < count && !twins; i++) {
        struct u64_entry *seen = u64_table_get(&starts, (uintptr_t)group[i]->image);
        twins = group[i]->image && seen->value && seen->value != group[i]->frame.start + 1;
        seen->value = group[i]->frame.start + 1;
    }
    for (size_t i = 0; !twins && !group[0]->frame.unknown && i < count; i++)
        group[i]->frame.start = 0;
    if (count > 1)
        qsort(group, count, sizeof(struct ranked *), compare_frames);
}

/* Numbers the distinct frames by content. Gives the id for each entry of `lines`. */
static uint32_t *rank_frames(struct builder *builder)
{
    size_t count = builder->lines.count;
    AUTO_FREE struct ranked *all = xcalloc(count, sizeof *all);
    AUTO_FREE struct ranked **sorted = xcalloc(count, sizeof(struct ranked *));
    for (uint32_t i = 0; i < count; i++) {
        struct line_key key = builder->lines.items[i].key;
        const struct symbol_use *use = &builder->symbols.items[key.use_and_line >> 32];
        all[i] = (struct ranked){use->frame, use->can_have_twin ? use->key.image : NULL, i};
        all[i].frame.file = key.file;
        all[i].frame.line = (uint32_t)key.use_and_line;
        sorted[i] = &all[i];
    }
    qsort(sorted, count, sizeof(struct ranked *), compare_frames);
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (++end < count && !compare_names(&sorted[start]->frame, &sorted[end]->frame))
            continue;
        if (!builder->table->has_places)
            settle_twins(sorted + start, end - start);
    }

    struct frame_table *table = builder->table;
    uint32_t *ids = xcalloc(count, sizeof *ids);
    struct frame_id function = {0};
    for (size_t i = 0; i < count; i++) {
        if (!i || compare_frames(&sorted[i - 1], &sorted[i])) {
            if (!sorted[i]->frame.file)
                function.index = (uint32_t)table->frames.count;
            sorted[i]->frame.function = function;
            vector_push(&table->frames, sorted[i]->frame);
        }
        ids[sorted[i]->origin] = (uint32_t)table->frames.count - 1;
    }
    return ids;
}

static void number_frames(struct frame_table *table, struct catalog *catalog,
                          const struct lookup *lookup)
{
    vector_for_each (image, &lookup->images) {
        vector_for_each (placed, &image->locations)
            table->first_of_location[placed->id + 1] = placed->frame_count;
    }
    for (size_t id = 0; id < table->location_count; id++)
        table->first_of_location[id + 1] += table->first_of_location[id];
    size_t total = table->first_of_location[table->location_count];
    table->expansions = xcalloc(total, sizeof *table->expansions);

    struct builder builder = {table, catalog};
    vector_for_each (chunk, &lookup->chunks)
        add_chunk(&builder, chunk);
    tell_namesakes_apart(&builder);
    AUTO_FREE uint32_t *ids = rank_frames(&builder);
    for (size_t i = 0; i < total; i++)
        table->expansions[i].index = ids[table->expansions[i].index];
    table_deinit(&builder.symbols);
    table_deinit(&builder.lines);
}

void frame_table_init(struct frame_table *table, struct catalog *catalog, unsigned detail)
{
    *table = (struct frame_table){.location_count = catalog->locations.count,
                                  .has_lines = detail & FRAMES_LINES,
                                  .has_places = detail & FRAMES_PLACES};
    table->first_of_location = xcalloc(table->location_count + 1, sizeof(uint32_t));
    table->has_symbol = xcalloc(table->location_count, sizeof *table->has_symbol);
    struct lookup lookup = {.detail = detail & ~FRAMES_PLACES, .progress = &catalog->progress};
    group_by_image(&lookup, catalog);
    order_chunks(&lookup);
    parallel_for(lookup.chunks.count, look_up_chunk, &lookup);
    number_frames(table, catalog, &lookup);
    progress_erase(lookup.progress);
    vector_for_each (chunk, &lookup.chunks)
        vector_deinit(&chunk->frames);
    vector_deinit(&lookup.chunks);
    vector_for_each (image, &lookup.images)
        vector_deinit(&image->locations);
    table_deinit(&lookup.images);
}

void frame_table_deinit(struct frame_table *table)
{
    vector_deinit(&table->frames);
    free(TAKE(table->first_of_location));
    free(TAKE(table->expansions));
    free(TAKE(table->has_symbol));
    arena_deinit(&table->arena);
}
