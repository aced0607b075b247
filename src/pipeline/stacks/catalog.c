#include "pipeline/stacks/catalog.h"

#include "base/parallel.h"
#include "image/store/recorded_symbols.h"

#define DEFAULT_STACK_BUDGET ((size_t)512 << 20)
/* What the interner, the workers' caches and a profile spend on a stack beside its frames. */
#define STACK_OVERHEAD 64

struct error *catalog_create(const struct image_options *options, struct warnings *warnings,
                             struct catalog **catalog)
{
    struct catalog *made = NEW(struct catalog);
    made->image_options = *options;
    made->image_options.progress = &made->progress;
    made->warnings = warnings;
    made->stack_budget = DEFAULT_STACK_BUDGET;
    struct error *error = image_store_create(&made->image_options, warnings, &made->images);
    if (error) {
        free(made);
        return error;
    }
    catalog_add_name(made, "");
    *catalog = made;
    return NULL;
}

static void *load_kernel(void *argument)
{
    struct catalog *catalog = argument;
    memory_expect_growth();
    image_load_symbols(catalog->kernel);
    catalog->loader_is_busy = false;
    return NULL;
}

void catalog_note_kernel(struct catalog *catalog, struct image *kernel)
{
    if (parallel_thread_count() == 1 || atomic_exchange(&catalog->kernel_seen, true) ||
        image_has_recorded_symbols(kernel))
        return;
    catalog->kernel = kernel;
    catalog->loader_is_busy = true;
    catalog->loader_runs = thread_start(&catalog->loader, load_kernel, catalog);
    if (!catalog->loader_runs)
        catalog->loader_is_busy = false;
}

void catalog_settle(struct catalog *catalog)
{
    if (catalog->loader_runs)
        pthread_join(catalog->loader, NULL);
    catalog->loader_runs = false;
}

void catalog_destroy(struct catalog *catalog)
{
    catalog_settle(catalog);
    vector_for_each (store, &catalog->local_stores)
        image_store_destroy(*store);
    vector_deinit(&catalog->local_stores);
    image_store_destroy(catalog->images);
    interner_deinit(&catalog->names);
    interner_deinit(&catalog->threads);
    interner_deinit(&catalog->locations);
    interner_deinit(&catalog->stacks);
    interner_deinit(&catalog->binaries_met);
    free(catalog);
}

struct error *catalog_add_local_store(struct catalog *catalog, struct image_store **store)
{
    *store = catalog->images;
    if (!catalog->recordings++)
        return NULL;
    TRY(image_store_create(&catalog->image_options, catalog->warnings, store));
    vector_push(&catalog->local_stores, *store);
    return NULL;
}

struct name_id catalog_add_name(struct catalog *catalog, const char *text)
{
    return (struct name_id){interner_add_shared(&catalog->names, text, strlen(text))};
}

struct thread_id catalog_add_thread(struct catalog *catalog, const struct thread *thread)
{
    return (struct thread_id){interner_add_shared(&catalog->threads, thread, sizeof *thread)};
}

struct location_id catalog_add_location(struct catalog *catalog, const struct location *location)
{
    return (struct location_id){
        interner_add_shared(&catalog->locations, location, sizeof *location)};
}

struct location_id catalog_add_marker(struct catalog *catalog, enum marker marker, uint64_t detail)
{
    return catalog_add_location(
        catalog,
        &(struct location){.offset = detail, .mode = PERF_RECORD_MISC_USER, .marker = marker});
}

static uint32_t add_stack_when_full(struct catalog *catalog, struct bytes locations)
{
    uint32_t index;
    pthread_mutex_lock(&catalog->stacks.lock);
    bool known = interner_find(&catalog->stacks, locations.data, locations.size, &index);
    pthread_mutex_unlock(&catalog->stacks.lock);
    if (known)
        return index;
    warnings_add(catalog->warnings, "limit",
                 "the distinct stacks pass the limit of %zu MB, so new ones count as [too many "
                 "stacks]; read a part at a time with --time or --cpu",
                 catalog->stack_budget >> 20);
    struct location_id marker = catalog_add_marker(catalog, MARKER_OVERFLOW, 0);
    struct location_id overflow[] = {marker, marker};
    return interner_add_shared(&catalog->stacks, overflow, sizeof overflow);
}

void catalog_add_stacks(struct catalog *catalog, struct interned *stacks, size_t count)
{
    if (UNLIKELY(atomic_load_explicit(&catalog->stack_bytes, memory_order_relaxed) >
                 catalog->stack_budget)) {
        for (size_t i = 0; i < count; i++)
            stacks[i].id = add_stack_when_full(catalog, stacks[i].bytes);
        return;
    }
    interner_add_all_shared(&catalog->stacks, stacks, count);
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += stacks[i].added ? stacks[i].bytes.size + STACK_OVERHEAD : 0;
    if (size)
        atomic_fetch_add_explicit(&catalog->stack_bytes, size, memory_order_relaxed);
}

struct stack_id catalog_add_stack(struct catalog *catalog, const struct location_id *locations,
                                  size_t count)
{
    struct interned stack = {.bytes = {(const uint8_t *)locations, count * sizeof *locations}};
    catalog_add_stacks(catalog, &stack, 1);
    return (struct stack_id){stack.id};
}
