#include "event/core_types.h"

#include "base/interner.h"
#include "base/parse.h"

/* No processor has more, and it bounds the work for a hostile recording. */
#define MOST_CORE_TYPES 8

struct family {
    size_t count;
    struct event_desc *first;
    uint64_t core_types[MOST_CORE_TYPES];
};

static bool is_generic(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
}

/* The slash after the core type that the name starts with, or NULL. */
static const char *after_core_type(const char *name)
{
    static const char *const prefixes[] = {"cpu_", "armv7_", "armv8_", "armv9_", "apple_"};
    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (after_prefix(name, prefixes[i]))
            return strchr(name, '/');
    }
    return NULL;
}

/* A number for its core type; 0 if it has none. The term name= hides it from the name. */
static uint64_t core_type_of(const struct event_desc *event)
{
    const char *slash = after_core_type(event->name);
    if (slash)
        return hash_bytes(event->name, (size_t)(slash - event->name)) | 1;
    return is_generic(&event->attr) ? event->attr.config >> 32 : 0;
}

/* As it would be written for a CPU with one core type: cpu_atom/cycles/u gives cycles:u. */
static char *name_without_core_type(const char *name)
{
    const char *start = after_core_type(name), *end = strrchr(name, '/');
    if (!start || start++ == end)
        return xstrdup(name);
    int length = (int)(end - start), first = (int)strcspn(start, ",=/");
    if (start[first] == '=')
        return xasprintf("cpu/%s", start);
    if (start[first] == ',')
        return xasprintf("%.*s/%s", first, start, start + first + 1);
    bool needs_colon = end[1] && !memchr(start, ':', (size_t)length);
    return xasprintf("%.*s%s%s", length, start, needs_colon ? ":" : "", end + 1);
}

static bool has_room_for(const struct family *family, uint64_t core_type)
{
    for (size_t i = 0; i < family->count; i++) {
        if (family->core_types[i] == core_type)
            return false;
    }
    return family->count < MOST_CORE_TYPES;
}

void event_table_join_core_types(struct event_table *table)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    AUTO_VECTOR VECTOR(struct family) families = {0}; /* the latest of each name */
    vector_for_each (each, &table->list) {
        struct event_desc *event = *each;
        uint64_t core_type = core_type_of(event);
        event->whole = event;
        event->on_one_core_type = core_type;
        free(TAKE(event->whole_name));
        if (!core_type)
            continue;
        AUTO_FREE char *name = name_without_core_type(event->name);
        uint32_t index = interner_add(&names, name, strlen(name));
        vector_extend(&families, (size_t)index + 1);
        struct family *family = &families.items[index];
        if (!family->count || !has_room_for(family, core_type))
            *family = (struct family){.first = event};
        family->core_types[family->count++] = core_type;
        event->whole = family->first;
        if (family->count == 2)
            family->first->whole_name = TAKE(name);
    }
}
