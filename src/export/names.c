#include "export/names.h"

#include "base/escape.h"

struct cached_location {
    uint32_t first, count; /* in `expansions`, innermost first; no frames until it is looked up */
    const char *function;
};

void write_folded_name(struct output *output, const char *name)
{
    for (const char *found; (found = strchr(name, ';')); name = found + 1) {
        escape_text_bytes(output, name, (size_t)(found - name));
        output_string(output, "\\x3b");
    }
    escape_text(output, name);
}

void write_json_name(struct output *output, const char *name)
{
    escape_json(output, name, strlen(name));
}

char *unnamed_code_name(const char *object)
{
    return *object == '[' ? xstrdup(object) : xasprintf("[%s]", object);
}

static void look_up(struct name_cache *cache, struct location_id id)
{
    const struct location *location = catalog_location(cache->catalog, id);
    struct frame frames[MOST_INLINED_FRAMES];
    size_t count = location_frames(location, cache->no_inline ? 0 : FRAMES_INLINED, frames);
    cache->locations.items[id.index] = (struct cached_location){
        (uint32_t)cache->expansions.count, (uint32_t)count, frames[count - 1].function};
    AUTO_OUTPUT struct output text = OUTPUT_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const char *function = frames[i].function;
        AUTO_FREE char *stand_in =
            function ? NULL : unnamed_code_name(location_object_name(location));
        text.size = 0;
        cache->write(&text, function ? function : stand_in);
        vector_push(&cache->expansions,
                    interner_add_string(&cache->names, output_as_string(&text)));
    }
}

static const struct cached_location *find(struct name_cache *cache, struct location_id id)
{
    vector_extend(&cache->locations, (size_t)id.index + 1);
    if (UNLIKELY(!cache->locations.items[id.index].count))
        look_up(cache, id);
    return &cache->locations.items[id.index];
}

static const uint32_t *spell_location(void *untyped, struct location_id location, size_t *count)
{
    struct name_cache *cache = untyped;
    const struct cached_location *cached = find(cache, location);
    *count = cached->count;
    return cache->expansions.items + cached->first;
}

void name_cache_expand(struct name_cache *cache, struct stack_id id)
{
    cache->chain.count = 0;
    stack_spell(catalog_stack(cache->catalog, id), cache->max_stack, spell_location, cache,
                &cache->chain);
    frame_list_reverse(&cache->chain);
}

void name_cache_write_stack(struct name_cache *cache, struct stack_id stack, struct output *output)
{
    name_cache_expand(cache, stack);
    for (size_t i = 0; i < cache->chain.count; i++) {
        struct bytes name = interner_bytes(&cache->names, cache->chain.items[i]);
        if (i)
            output_char(output, cache->separator);
        output_bytes(output, name.data, name.size);
    }
}

const char *name_cache_function(struct name_cache *cache, struct location_id location)
{
    return find(cache, location)->function;
}

void name_cache_deinit(struct name_cache *cache)
{
    interner_deinit(&cache->names);
    vector_deinit(&cache->locations);
    vector_deinit(&cache->expansions);
    vector_deinit(&cache->chain);
}
